"""What a parser of a benchmark tool's output gives, and the list of parsers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from mlbench.base import limits
from mlbench.base.extensions.registry import Registry
from mlbench.metrics.fallback import CPU_BY_CHOICE, Placement, placement_in
from mlbench.metrics.log import Log
from mlbench.metrics.numbers import unreadable

Figure = Literal[
    "latency_ms",
    "min_ms",
    "max_ms",
    "p50_ms",
    "p90_ms",
    "p95_ms",
    "p99_ms",
    "p999_ms",
    "cpu_ms",
    "load_ms",
    "first_ms",
    "init_memory_mib",
    "peak_memory_mib",
    "tokens_per_s",
    "ms_per_token",
    "accelerated_percent",
]
"""The figures that a metric can take."""


@dataclass(frozen=True)
class Measurement:
    """One result of one process run."""

    figures: Mapping[str, float]
    """By name, which ends in the unit. `latency_ms` is the mean where the tool gives one."""
    name: str = ""
    """The model or the benchmark, if the tool says."""
    settings: Mapping[str, str | int] = field(default_factory=dict)
    """What else tells it from the other results, such as the backend."""
    samples_ms: Sequence[float] = ()
    """The iterations inside the process. They are no evidence for a gate."""
    main: Figure = "latency_ms"
    error: str = ""
    """The tool's own message, when this benchmark failed."""
    placement: Placement = field(default_factory=Placement)
    """Where it ran. By default, what the runtime's `fallback_signs` find in the whole log."""


Parser = Callable[[Log], Iterable[Measurement]]
"""Gives nothing for another tool's log."""

RUNTIMES: Registry[Parser] = Registry(field="parser")


def measure(
    log: Log, runtime: str = "auto", but: Collection[str] = ()
) -> list[tuple[str, Measurement]]:
    """Each result with its runtime. `auto` asks every parser, so a mixed log loses none."""
    names = RUNTIMES.names() if runtime == "auto" else [runtime]
    every = ((name, each) for name in names if name not in but for each in RUNTIMES[name](log))
    found = list(islice(every, limits.METRIC_RESULTS + 1))
    if len(found) > limits.METRIC_RESULTS:
        raise unreadable(
            f"the log has more than the limit of {limits.METRIC_RESULTS:,} results.",
            "Run fewer benchmarks in one command.",
        )
    return list(placed(found, log))


def placed(found: Sequence[tuple[str, Measurement]], log: Log) -> Iterator[tuple[str, Measurement]]:
    """What a parser tied to none of its results holds for them all."""
    tied = {tool for tool, result in found if result.placement.fallback}
    whole = {tool: placement_in(log, tool) for tool in {tool for tool, _ in found} - tied}
    for tool, result in found:
        general = whole.get(tool, Placement())
        own = result.placement != Placement() and not general.fallback
        own |= result.placement == CPU_BY_CHOICE
        yield tool, result if own or tool in tied else replace(result, placement=general)


def labels(results: Sequence[Measurement]) -> list[str]:
    """Short names that tell the results apart.

    What all of them share is left out, so that two models or two settings can be paired.
    """
    rows = [{"name": result.name, **result.settings} for result in results]
    telling: list[str] = []
    kinds = 1
    for key in dict.fromkeys(key for row in rows for key in row):
        with_key = len({tuple(map(row.get, [*telling, key])) for row in rows})
        if with_key > kinds:
            telling, kinds = [*telling, key], with_key
    names = [
        " ".join(_word(key, row[key]) for key in telling if row.get(key, "") != "") for row in rows
    ]
    totals, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        if totals[name] > 1:
            seen[name] += 1
            names[index] = f"{name} #{seen[name]}".strip()
    return names


def describes(label: str, name: str, settings: Mapping[str, str | int]) -> bool:
    """Whether `labels` could give the result this label, beside some other results."""
    words = [_word(key, value) for key, value in {"name": name, **settings}.items() if value != ""]
    rest = f"{label} "
    for word in sorted(words, key=len, reverse=True):
        rest = f" {rest}".replace(f" {word} ", " ", 1)[1:]
    return not rest


def _word(key: str, value: str | int) -> str:
    return str(value) if key in ("name", "test", "backend") else f"{key}={value}"
