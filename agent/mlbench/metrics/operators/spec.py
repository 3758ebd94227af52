"""A stage's `operators`, as the user writes it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from mlbench.base import limits
from mlbench.base.errors import did_you_mean
from mlbench.base.globs import WorkPath
from mlbench.base.search.patterns import Pattern, compile_pattern
from mlbench.base.search.queries import Query
from mlbench.base.spec import Spec
from mlbench.metrics.numbers import DecimalMark
from mlbench.metrics.operators.profile import PROFILES

_SOURCES = ("runtime", "pattern", "query")


def _has_groups(pattern: str) -> str:
    if not {"name", "value"} <= compile_pattern(pattern).groupindex.keys():
        raise ValueError("the pattern needs the groups (?P<name>…) and (?P<value>…).")
    return pattern


def _has_profile(name: str) -> str:
    if name != "auto" and name not in PROFILES:
        hint = did_you_mean(name, [*PROFILES.names(), "auto"])
        raise ValueError(f'no profile of the runtime "{name}" is known. {hint}')
    return name


class OperatorsSpec(Spec):
    """How to read the time of each operator, in runs that have `MLBENCH_PROFILE` set."""

    runtime: Annotated[str, AfterValidator(_has_profile)] | None = None
    """The runtime that made the profile, such as `litert`, or `auto`."""
    pattern: Annotated[Pattern, AfterValidator(_has_groups)] | None = None
    """A regular expression with the groups `name` and `value`, and maybe `type` and `device`."""
    query: Query | None = None
    """A JMESPath query that gives objects with those keys, or one object of times by name."""
    file: WorkPath | None = None
    """Read this file in the work folder instead of the command's output."""
    unit: Literal["ns", "us", "ms", "s"] = "ms"
    """The unit of the values that `pattern` or `query` gives."""
    decimal: DecimalMark | None = None
    """The decimal mark, for numbers such as 1,234 that can be read both ways."""
    runs: int = Field(7, ge=1, le=limits.METRIC_PAIRS)
    """How many profiling runs a comparison takes of each side."""

    @model_validator(mode="after")
    def _has_one_source(self) -> "OperatorsSpec":
        if sum(bool(getattr(self, key)) for key in _SOURCES) != 1:
            raise ValueError(f"give exactly one of: {', '.join(_SOURCES)}.")
        if self.runtime and "unit" in self.model_fields_set:
            raise ValueError('"unit" has no effect with "runtime". Remove it.')
        return self
