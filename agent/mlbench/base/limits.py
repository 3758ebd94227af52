"""Stated limits on input. docs/limits.md lists each one, and a test keeps the two in step."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

YAML_BYTES = 8 * MIB
YAML_DEPTH = 64
YAML_NODES = 1_000_000  # after aliases are expanded
CASES = 100_000
LIST_FILE_BYTES = 8 * MIB
JSON_BYTES = 64 * MIB
RESULTS_BYTES = 1 * GIB
LOG_BYTES = 4 * GIB
LOG_LINE_BYTES = 1 * MIB
PULL_BYTES = 16 * GIB
DEVICE_REPLY_BYTES = 128 * MIB  # such as the listing of a work folder
REGEX_SECONDS = 5
TENSOR_AXES = 32
TENSOR_HEADER_BYTES = 8 * MIB  # of a safetensors file, or the list of members of an .npz
TENSOR_UNPACKED_BYTES = 512 * MIB  # of an .npz that is past TENSOR_UNPACK_RATIO too
TENSOR_UNPACK_RATIO = 100
TOP_K = 10_000
METRIC_PAIRS = 1_000
METRIC_RESULTS = 10_000  # that a runtime prints in one run
METRIC_MATCHES = 1_000_000  # of one metric in one run
METRIC_MATCH_BYTES = 64 * KIB  # of a match over several lines, or one result in JSON
GITHUB_ANNOTATIONS = 5_000
GITHUB_STAGE_STATUSES = 100
SUITE_XML_BYTES = 64 * MIB  # one report of the junit check
SUITE_XML_DEPTH = 64
SUITE_TESTS = 100_000  # in one junit check
PROFILE_BYTES = 4 * GIB  # one trace, table or text file of a MindSpore profile
PROFILE_OPERATORS = 1_000_000  # distinct names in one of them
RELEASE_BYTES = 16 * GIB  # a MindSpore Lite release, unpacked
RELEASE_ENTRIES = 100_000
TRAIN_LIST_ENTRIES = 1_000  # in a models_ms_train.cfg
TENSOR_PROTO_FIELDS = 100_000  # in one ONNX TensorProto; packed values count as one
