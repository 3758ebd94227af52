"""A comparison's result while it is being made. result.py is its stored form, field for field."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mlbench.tensors.result import Comparison, Element, Pattern, Picture


@dataclass(slots=True)
class Finding:
    name: str
    file: str
    status: Literal["passed", "failed", "missing", "extra"]
    actual_file: str = ""
    message: str = ""
    operator: str = ""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    bad_elements: int = 0
    first_bad_index: list[int] | None = None
    max_error: float | None = None
    limit: float | None = None
    figures: dict[str, float] = field(default_factory=dict)
    downstream: bool = False
    would_pass: str = ""
    pattern: "Pattern | None" = None
    worst: "list[Element] | tuple[()]" = ()
    picture: "Picture | None" = None

    zeros_would_pass: bool = False
    bias_limit: float | None = None
    """Mean bias is judged over all tensors together, so after the rest."""
    readable: bool = True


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
    tensors: list[Finding] = field(default_factory=list)

    def stored(self) -> "Comparison":
        from mlbench.tensors.result import Comparison

        return Comparison.model_validate(self, from_attributes=True)
