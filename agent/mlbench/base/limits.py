"""Stated limits on input. scripts/generate writes docs/limits.md from the lines of this file."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

# Manifests and lab files
YAML_BYTES = 8 * MIB  # The file's size, and that of one value with its expressions filled in
YAML_DEPTH = 64  # Levels of nesting
YAML_NODES = 500_000  # Values, with aliases expanded
CASES = 100_000  # Cases in a plan, and cells in a matrix
LIST_FILE_BYTES = 8 * MIB  # A list file, such as a list of models
RESULTS_BYTES = 1 * GIB  # A results.json that is read, such as a baseline

# What a case prints and writes
LOG_BYTES = 4 * GIB  # The log of one case
LOG_LINE_BYTES = 1 * MIB  # One line of a log; a longer one is searched in pieces
PULL_BYTES = 16 * GIB  # The files of one run that are pulled, or that its checks read
DEVICE_REPLY_BYTES = 128 * MIB  # The listing of a work folder
JSON_BYTES = 64 * MIB  # A JSON file that a check or a metric reads
REGEX_SECONDS = 5  # One regular expression on one piece of a log

# Checkouts and the stage cache
GIT_SECONDS = 3_600  # One git command, such as a fetch
STAGE_CACHE_BYTES = 5 * GIB  # The stage cache, unless MLBENCH_CACHE_SIZE says otherwise

# Downloads
DOWNLOAD_BYTES = 256 * GIB  # One file
DOWNLOAD_CACHE_BYTES = 20 * GIB  # The cache, unless MLBENCH_DOWNLOAD_CACHE_SIZE says otherwise
DOWNLOAD_TRIES = 5  # Tries in a row that get no further
DOWNLOAD_SILENCE_SECONDS = 30  # A server's silence, after which it is tried again

# Tensors (their size has no limit)
TENSOR_AXES = 32  # Axes
TENSOR_HEADER_BYTES = 8 * MIB  # The header of a safetensors file, or the member list of an .npz
TENSOR_UNPACKED_BYTES = 512 * MIB  # An unpacked .npz, if it is also past the next limit
TENSOR_UNPACK_RATIO = 100  # How many times its packed size such an .npz holds
TENSOR_PROTO_FIELDS = 100_000  # Fields in an ONNX TensorProto; packed values count as one
TENSORS_IN_JSON = 100_000  # Numbers and lists of numbers under the keys of one JSON file
PAIRED_BY_VALUE = 10_000  # Tensors a side that are paired by value
TOP_K = 10_000  # The k of top-k agreement

# Metrics
METRIC_PAIRS = 1_000  # Pairs in a paired stage
SET_ASIDE_RUNS = 5  # Runs in a row whose sample a monitor sets aside
METRIC_RESULTS = 10_000  # Results that a runtime prints in one run
PROFILED_OPERATORS = 100_000  # Operators in a runtime's profile
METRIC_MATCHES = 1_000_000  # Matches of one metric in one run
METRIC_MATCH_BYTES = 64 * KIB  # A match over several lines, or one result in JSON

# Test suites
SUITE_XML_BYTES = 64 * MIB  # One report that the junit check reads
SUITE_XML_DEPTH = 64  # Its levels of nesting
SUITE_TESTS = 100_000  # Tests in one junit check

# GitHub (what is past these is left out)
GITHUB_ANNOTATIONS = 5_000  # Annotations on one check run
GITHUB_STAGE_STATUSES = 100  # Commit statuses for stages
