"""A stage's `metrics` and `paired`, as the user writes them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mlbench.base import limits
from mlbench.base.errors import did_you_mean
from mlbench.base.globs import WorkPath
from mlbench.base.search.patterns import Pattern, compile_pattern
from mlbench.base.search.queries import Query
from mlbench.base.spec import Duration, Share, Spec
from mlbench.metrics.fallback import AllowedFallback
from mlbench.metrics.numbers import DecimalMark
from mlbench.metrics.runtime import RUNTIMES, Figure
from mlbench.results.metric import Better

DEFAULT_BOUND = 0.03
"""Stands in for `max_regression` where a comparison needs one and the metric has none."""

USUAL_PAIRS = 60
"""From here on, pairs go only to the metrics in which a regression is still likely enough."""
_MOST_PAIRS = 300

PEAK_MEMORY = "peak_memory_mib"
"""The value of the `memory` monitor."""

Pick = Literal["first", "last", "min", "max", "mean", "median", "sum"]

_SOURCES = ("pattern", "query", "runtime", "wall_time", "peak_memory", "monitor")
_GOES_WITH = {
    "file": ("pattern", "query", "runtime"),
    "pick": ("pattern", "query"),
    "decimal": ("pattern", "query", "runtime"),
    "unit": ("pattern", "query", "monitor"),
    "figure": ("runtime",),
    "select": ("runtime",),
}


def _captures_a_number(pattern: str) -> str:
    compiled = compile_pattern(pattern)
    if compiled.groups > 1 and "value" not in compiled.groupindex:
        raise ValueError(
            f"the pattern has {compiled.groups} groups. "
            "Name the number's group (?P<value>…), or write the others as (?:…)."
        )
    return pattern


def _known_runtime(name: str) -> str:
    if name != "auto" and name not in RUNTIMES:
        hint = did_you_mean(name, [*RUNTIMES.names(), "auto"])
        raise ValueError(f'unknown runtime "{name}". {hint}')
    return name


def _has_percent_sign(share: Any) -> Any:
    """A bare 3 is 300%: a gate that is off, while it looks on."""
    if re.fullmatch(r"[1-9]\d*(\.\d*)?", str(share).strip()):
        raise ValueError(f"{share} would mean {float(share):.0%}. Write {share}%.")
    return share


def _as_number(percentile: Any) -> Any:
    """Takes p90 and 90% too. 0.9 is far more likely a share than a percentile."""
    text = str(percentile).strip().lower().removeprefix("p").removesuffix("%")
    if re.fullmatch(r"0?\.\d*[1-9]\d*", str(percentile).strip()):
        raise ValueError(f"{text} is ambiguous. Write p{float(text) * 100:g} or p{text}.")
    return text


class MetricSpec(Spec):
    """A number to take from each process run, and the gates on it."""

    pattern: Annotated[Pattern, AfterValidator(_captures_a_number)] | None = None
    """A regular expression whose group holds the number."""
    query: Query | None = None
    """A JMESPath query over the JSON in `file`, or else on stdout."""
    runtime: Annotated[str, AfterValidator(_known_runtime)] | None = None
    """The benchmark tool that printed the log, such as `litert`, or `auto`."""
    wall_time: bool = False
    """Take the time that the command ran, in seconds."""
    peak_memory: bool = False
    """Take the most memory that the command's whole process tree held, in MiB."""
    monitor: str | None = None
    """Take the value of this name from one of the stage's `monitors`."""
    file: WorkPath | None = None
    """Read this file in the work folder instead of the command's output."""
    pick: Pick | None = None
    """How to make one sample of several matches. Without it, they must agree."""
    decimal: DecimalMark | None = None
    """The decimal mark, for numbers such as 1,234 that can be read both ways."""
    figure: Figure | None = None
    """Which of the runtime's figures to take. The default is its latency, or tokens a second."""
    select: str | None = None
    """A glob that names which of the runtime's results to take. The default is all."""
    allow_fallback: AllowedFallback = "none"
    """Take a runtime's result although it fell back to the CPU: in part, or with `all` wholly."""
    unit: str = ""
    """Shown beside the number. The default comes from a name such as `latency_ms`."""
    better: Better = "lower"
    """Which way is better. A runtime's figures know their own."""
    exact: bool = False
    """It has no noise, as a size or a count has none: one run decides, and it may be 0."""
    percentile: Annotated[float, Field(ge=0, le=100), BeforeValidator(_as_number)] | None = None
    """Judge this percentile of the runs, such as 90, instead of their median."""
    max: float | None = None
    """Fail when the median of the runs, or their `percentile`, is above this."""
    min: float | None = None
    """Fail when the median of the runs, or their `percentile`, is below this."""
    max_regression: Annotated[Share, BeforeValidator(_has_percent_sign)] | None = None
    """Fail when significantly worse than the base, by more than this. 3% in a paired stage."""
    inconclusive: Literal["pass", "fail"] = "pass"
    """What a comparison does when it can neither show a regression nor rule one out."""
    advisory: bool = False
    """Report the change against the base, but never fail on it."""
    optional: bool = False
    """Leave the metric out when a run does not give it. Such a metric can have no gate."""

    @model_validator(mode="after")
    def _keys_agree(self) -> "MetricSpec":
        sources = [key for key in _SOURCES if getattr(self, key)]
        if len(sources) != 1:
            found = f"has {' and '.join(sources)}" if sources else "has no source"
            raise ValueError(f"the metric {found}. Give one of: {', '.join(_SOURCES)}.")
        for key, partners in _GOES_WITH.items():
            if getattr(self, key) and sources[0] not in partners:
                raise ValueError(f'"{key}" has no effect with "{sources[0]}". Remove it.')
        if self.allow_fallback != "none" and not self.runtime:
            raise ValueError(f'"allow_fallback" has no effect with "{sources[0]}". Remove it.')
        if self.optional and (self.min, self.max, self.max_regression) != (None, None, None):
            raise ValueError('the gate of an optional metric could pass unseen. Remove "optional".')
        if self.exact and (self.wall_time or self.percentile is not None):
            key = "wall_time" if self.wall_time else "percentile"
            raise ValueError(f'"{key}" is for a figure that has noise. Remove it, or "exact".')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}). Swap them.")
        return self

    @property
    def monitored(self) -> str | None:
        """The name of the monitor's value that it takes."""
        return PEAK_MEMORY if self.peak_memory else self.monitor

    def reads(self) -> list[str]:
        """Globs in the work folder whose content it needs."""
        return [self.file] if self.file else []

    @property
    def gated(self) -> bool:
        """Whether a stored baseline can fail it."""
        return self.max_regression is not None and not self.advisory

    @property
    def bound(self) -> float:
        return DEFAULT_BOUND if self.max_regression is None else self.max_regression


class PairedSpec(Spec):
    """Two variants of one stage, run in turns on one device."""

    base: dict[str, Any]
    """What `${{ variant.X }}` reads in the runs of the base."""
    candidate: dict[str, Any]
    """What `${{ variant.X }}` reads in the runs of the candidate."""
    max_pairs: int | None = Field(None, ge=1, le=limits.METRIC_PAIRS)
    """Stop here even without a verdict. By default 60, or up to 300 while a gate is in doubt."""
    warmup: int = Field(1, ge=0, le=limits.METRIC_PAIRS)
    """How many pairs to run first and leave out."""
    cooldown: Duration = 0
    """The pause between two runs."""

    @model_validator(mode="after")
    def _same_keys(self) -> "PairedSpec":
        if odd := sorted(self.base.keys() ^ self.candidate.keys()):
            raise ValueError(f'only one of base and candidate has "{odd[0]}". Give it to both.')
        return self

    @property
    def most_pairs(self) -> int:
        return self.max_pairs or _MOST_PAIRS


def is_gate(spec: MetricSpec, paired: PairedSpec | None) -> bool:
    """Whether a comparison can fail the metric. To pair a stage is to gate its metrics."""
    return spec.gated or (paired is not None and not spec.advisory and not spec.optional)


def count_gates(specs: Mapping[str, MetricSpec], paired: PairedSpec | None) -> int:
    """A case's part of the `family` among which a run's false alarms are shared out."""
    return sum(is_gate(spec, paired) and not spec.exact for spec in specs.values())
