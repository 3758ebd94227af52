"""The outcome of a comparison, as `compare --json` prints it and results.json stores it."""

from typing import Literal

from mlbench.base.spec import Record


class Element(Record):
    index: list[int]
    expected: int | float
    actual: int | float
    error: float


class Pattern(Record):
    """A regularity that explains the whole difference."""

    name: str
    description: str


class Picture(Record):
    """A failing tensor, folded to two dimensions and shrunk. Grids are row by row."""

    caption: str
    """How the tensor was folded."""
    rows: int
    columns: int
    expected: list[float]
    actual: list[float]
    error: list[float]
    """The largest error in each cell; -1 in a cell that holds no element."""
    histogram_edges: list[float]
    histogram_counts: list[int]


class TensorResult(Record):
    name: str
    file: str
    """Its file on the expected side; on the actual side for an `extra` tensor."""
    status: Literal["passed", "failed", "missing", "extra"]
    actual_file: str = ""
    """Its partner's file, where that has another name."""
    message: str = ""
    operator: str = ""
    dtype: str = ""
    shape: list[int] = []
    bad_elements: int = 0
    first_bad_index: list[int] | None = None
    max_error: float | None = None
    """On the scale of `limit`."""
    limit: float | None = None
    """Null where the tensor is judged only as a whole."""
    figures: dict[str, float] = {}
    """Those asked for, of cosine, snr_db, psnr_db, top_k_agreement and mean_bias_percent."""
    downstream: bool = False
    """It fails, and so does something that it was computed from."""
    would_pass: str = ""
    """The tolerance under which it would pass, such as `max_err: 0.013`."""
    pattern: Pattern | None = None
    worst: list[Element] = []
    picture: Picture | None = None


class Comparison(Record):
    status: Literal["passed", "failed"]
    message: str = ""
    """The verdict in one line, naming the first divergence."""
    details: list[str] = []
    """Its figures, a line each."""
    warnings: list[str] = []
    first_divergence: str | None = None
    """The `file` of the first divergence."""
    first_divergence_name: str | None = None
    """Its `name`; one file can hold many tensors."""
    compared: int = 0
    missing: int = 0
    extra: int = 0
    tensors: list[TensorResult] = []
    """In execution order."""
