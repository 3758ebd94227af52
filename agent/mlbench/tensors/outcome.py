"""A comparison's result while it is being made. result.py is its stored form, field for field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from mlbench.tensors.result import Comparison


class Element(NamedTuple):
    index: list[int]  # type: ignore[assignment]  # hides the tuple's method
    expected: float
    actual: float
    error: float


class Pattern(NamedTuple):
    name: str
    description: str


class Picture(NamedTuple):
    caption: str
    rows: int
    columns: int
    expected: list[float]
    actual: list[float]
    error: list[float]
    histogram_edges: list[float]
    histogram_counts: list[int]
    positions: list[int]
    exact: int
    channels: "Sequence[Picture]" = ()


class Judged(NamedTuple):
    """Stored as a `Criterion`."""

    option: str
    value: float
    limit: float
    passed: bool
    at_least: bool = False


@dataclass(slots=True)
class Finding:
    name: str
    file: str
    status: Literal["passed", "failed", "missing", "extra"]
    actual_file: str = ""
    partner: str = ""
    paired_by: str = ""
    message: str = ""
    operator: str = ""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    bad_elements: int = 0
    first_bad_index: list[int] | None = None
    non_finite: int = 0
    criteria: list[Judged] = field(default_factory=list)
    max_error: float | None = None
    limit: float | None = None
    figures: dict[str, float] = field(default_factory=dict)
    downstream: bool = False
    would_pass: str = ""
    pattern: Pattern | None = None
    worst: Sequence[Element] = ()
    picture: Picture | None = None

    needs_partner: bool = True
    zeros_would_pass: bool = False
    bias_limit: float | None = None
    """Mean bias is judged over all tensors together, so after the rest."""
    readable: bool = True
    used: frozenset[str] = frozenset()
    """Of the options that apply only to some tensors, those that applied to this one."""
    has_own_rule: bool = False
    """`per_tensor` changes its options, so the outer ones may not reach it."""
    excused: bool = False
    """No values could have made it fail."""
    in_graph: bool = False
    follows_first: bool = False
    """The graph shows that it was computed from the first divergence."""
    warnings: tuple[str, ...] = ()
    explained_by: str = ""
    """A precision whose rounding gives errors of this size."""


@dataclass(slots=True)
class Outcome:
    status: Literal["passed", "failed"] = "failed"
    message: str = ""
    details: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    first_divergence: str | None = None
    first_divergence_name: str | None = None
    compared: int = 0
    missing: int = 0
    extra: int = 0
    has_graph: bool = False
    tensors: list[Finding] = field(default_factory=list)

    def stored(self) -> "Comparison":
        from mlbench.tensors.result import Comparison

        return Comparison.model_validate(self, from_attributes=True)
