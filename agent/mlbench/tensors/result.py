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


class Criterion(Record):
    """One criterion that judged a tensor."""

    option: str
    """The option that sets its limit. `rtol` stands for `atol` with `rtol`, and its limit is 1."""
    value: float
    """NaN where a NaN or an unmatched infinity leaves it without a value."""
    limit: float
    passed: bool
    at_least: bool = False
    """The limit is the least that the value may be, not the most."""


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
    """The first bar holds the exact values too."""
    positions: list[int] = []
    """Where each cell's element lies in the flattened tensor; -1 in a cell that holds none.

    Empty for a tensor that is downstream, as `channels` is.
    """
    exact: int = 0
    """How many elements have no error at all."""
    channels: "list[Picture]" = []
    """The planes with the largest errors, worst first. A caption is an index, as `[0, 3, :, :]`."""


class TensorResult(Record):
    name: str
    file: str
    """Its file on the expected side; on the actual side for an `extra` tensor."""
    status: Literal["passed", "failed", "missing", "extra"]
    actual_file: str = ""
    """Its partner's file, where that has another name."""
    partner: str = ""
    """Its partner's name, where they were paired by value."""
    paired_by: str = ""
    """`value`, `order`, `name` or `choice`, then the partner's layout if that differs."""
    message: str = ""
    operator: str = ""
    dtype: str = ""
    shape: list[int] = []
    bad_elements: int = 0
    first_bad_index: list[int] | None = None
    non_finite: int = 0
    """Of the bad elements, those that are NaN or an unmatched infinity."""
    criteria: list[Criterion] = []
    """All that judged it, those that failed first. Empty where its values were not compared."""
    max_error: float | None = None
    """Over the finite elements alone, on the scale of `limit`."""
    limit: float | None = None
    """Null where the tensor is judged only as a whole."""
    figures: dict[str, float] = {}
    """What the criteria for whole tensors measured, such as cosine, kl and accuracy."""
    downstream: bool = False
    """It was computed from a tensor that fails. Without a graph, it only comes after one."""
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
    has_graph: bool = False
    """A graph gave the order, and tells which tensors are downstream."""
    tensors: list[TensorResult] = []
    """In execution order."""
