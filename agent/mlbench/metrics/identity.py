"""Finds each metric in a baseline.

A metric of a `runtime` is named by what tells its result from the others in the log, so its name
changes when the log gains or loses one. Its `Origin` does not.
"""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.metrics.extract.results import origins
from mlbench.metrics.log import Log
from mlbench.metrics.runtime import describes, measure
from mlbench.metrics.spec import MetricSpec
from mlbench.results.metric import MetricResult, Origin
from mlbench.results.run import CaseResult

_BESIDE = re.compile(r"\.(?:load_ms|first_ms|peak_memory_mib)$")
_LABEL = re.compile(r"(.*?)(?:(?:^| )#(\d+))?", re.DOTALL)


def counterparts(
    key: str, spec: MetricSpec, metrics: Sequence[MetricResult], case: CaseResult
) -> dict[str, MetricResult]:
    """By name, for the metrics that one key of the manifest gave."""
    stored = case.metrics
    names = {metric.name for metric in metrics if not _BESIDE.search(metric.name[len(key) :])}
    if spec.runtime and names != {each.name for each in asked_for(key, case)}:
        stored = list(_with_origins(key, spec, metrics, case))
    found: dict[str, MetricResult] = {}
    left = {each.name: each for each in stored}
    rules: list[Callable[[MetricResult], object]] = [
        lambda each: each.origin and _kind(each.origin) + _settings(each.origin),
        lambda each: each.origin and _kind(each.origin),
        lambda each: each.name,
    ]
    for rule in rules:
        groups: dict[object, tuple[list[MetricResult], list[MetricResult]]] = {}
        for side, group in enumerate(([m for m in metrics if m.name not in found], left.values())):
            for each in filter(rule, group):
                groups.setdefault(rule(each), ([], []))[side].append(each)
        for new, old in groups.values():
            pairs = [(a, b) for a in new for b in old if rule is rules[-1] or _agree(a, b)]
            for a, b in pairs:
                if sum(a is x or b is y for x, y in pairs) == 1:
                    found[a.name] = left.pop(b.name)
    return found


def asked_for(key: str, case: CaseResult) -> list[MetricResult]:
    """The stored metrics of this key of the manifest, without the figures kept beside them."""
    return [
        each
        for each in case.metrics
        if f"{each.name}/".startswith(f"{key}/") and not _BESIDE.search(each.name[len(key) :])
    ]


def _kind(origin: Origin) -> tuple[object, ...]:
    return origin.metric, origin.figure, origin.name, origin.occurrence


def _settings(origin: Origin) -> tuple[object, ...]:
    return tuple(sorted(origin.settings.items()))


def _agree(one: MetricResult, other: MetricResult) -> bool:
    """A tool may print a setting only while it varies, or only from some release on."""
    first, second = (each.origin.settings if each.origin else {} for each in (one, other))
    return all(first[key] == second[key] for key in first.keys() & second.keys())


def _with_origins(
    key: str, spec: MetricSpec, metrics: Sequence[MetricResult], case: CaseResult
) -> Iterator[MetricResult]:
    """Release 1.0 stored none. A metric's label may tell, or else the excerpt of its log."""
    old = {each.name for each in asked_for(key, case) if each.origin is None}
    logged = _logged(key, spec, case) if old else []
    current = [m.origin for m in metrics if m.origin and not _BESIDE.search(m.name[len(key) :])]
    for each in case.metrics:
        if each.name in old:
            label = each.name[len(key) + 1 :]
            alike = [origin for origin, value in logged if value in each.samples]
            origin = _described(label, current) or _described(label, alike)
            each = each.model_copy(update={"origin": origin})
        yield each


def _described(label: str, among: Sequence[Origin]) -> Origin | None:
    def fitting(words: str) -> list[Origin]:
        return [o for o in among if not words or describes(words, o.name, o.settings)]

    found = fitting(label)
    if not found and (parts := _LABEL.fullmatch(label)) and parts[2]:
        found = fitting(parts[1])[int(parts[2]) - 1 :][:1]
    same = all((o.name, o.settings) == (found[0].name, found[0].settings) for o in found)
    return found[0] if found and same else None


def _logged(key: str, spec: MetricSpec, case: CaseResult) -> list[tuple[Origin, float | None]]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as file:
        # Without the two lines that the excerpt cuts.
        head = case.log_head.rpartition("\n")[0] if case.log_tail else case.log_head
        print(head, case.log_tail.partition("\n")[2], sep="\n", file=file, flush=True)
        try:
            found = measure(Log(Output(Path(file.name)), spec.decimal), spec.runtime or "auto")
        except CaseFault:
            return []
    results = [result for _, result in found]
    return [
        (origin.model_copy(update={"occurrence": 1}), result.figures.get(origin.figure))
        for origin, result in zip(origins(key, spec, results), results, strict=True)
    ]
