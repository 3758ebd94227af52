"""The samples in a benchmark tool's results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from mlbench.base.errors import did_you_mean
from mlbench.base.extensions.runtime import all_runtimes
from mlbench.base.output import Output
from mlbench.base.text import one_line
from mlbench.metrics.extract.sample import Reading, missing, unit_of
from mlbench.metrics.fallback import Placement, judge_fallback, placement_in
from mlbench.metrics.log import Log
from mlbench.metrics.numbers import finite, unreadable
from mlbench.metrics.operators.profile import Operator, operators_in, placement_by_profile
from mlbench.metrics.runtime import Measurement, describes, labels, measure, placed
from mlbench.metrics.spec import MetricSpec
from mlbench.results.metric import Better, Origin

_SHARE = "accelerated_percent"
_ALSO_KEPT = ("load_ms", "first_ms", "peak_memory_mib")


def of_runtime(
    name: str, spec: MetricSpec, outputs: Sequence[Output], log: Output
) -> list[Reading]:
    """Each tool's results come from the first of `outputs` that has any, and its fallbacks
    from the whole `log` too.
    """
    found: list[tuple[str, Measurement]] = []
    for output in {output.size: output for output in outputs}.values():
        seen = {tool for tool, _ in found}
        found += measure(Log(output, spec.decimal), spec.runtime or "auto", but=seen)
    if log.size != outputs[0].size or spec.file:
        found = list(placed(found, Log(log)))
    if spec.figure == _SHARE and all(r.placement.accelerated_percent is None for _, r in found):
        return _share_without_results(name, spec, [*outputs, log])
    if not found:
        tool = "any known runtime" if spec.runtime == "auto" else spec.runtime
        raise missing(
            f"{spec.file or 'the log'} has no timing from {tool}.",
            "Check that the command runs the benchmark, and that its output is not redirected."
            + timing_hint(spec.runtime or ""),
        )
    return list(_from_results(name, spec, [result for _, result in found]))


def timing_hint(runtime: str) -> str:
    row = all_runtimes().get(runtime)
    return f" {row.timing_hint}" if row and row.timing_hint else ""


def share_by_profile(name: str, operators: Sequence[Operator]) -> list[Reading]:
    return _share(name, placement_by_profile(operators))


def _share(name: str, placement: Placement) -> list[Reading]:
    share = placement.accelerated_percent
    return [] if share is None else [Reading(name, share, "%", "higher")]


def _share_without_results(name: str, spec: MetricSpec, outputs: Sequence[Output]) -> list[Reading]:
    runtime = spec.runtime or "auto"
    for log in (Log(output, spec.decimal) for output in outputs):
        counted = _share(name, placement_in(log, runtime))
        if found := counted or share_by_profile(name, operators_in(log, runtime)):
            return found
    raise missing(
        f"{spec.file or 'the log'} does not say how many operators ran on an accelerator.",
        'Check that the command asks for one, or name the runtime\'s profile in "file".',
    )


def origins(name: str, spec: MetricSpec, results: Sequence[Measurement]) -> Iterator[Origin]:
    seen = Counter[str]()
    for result in results:
        seen[key := repr((result.name, result.settings))] += 1
        yield Origin(
            metric=name,
            figure=spec.figure or result.main,
            name=result.name,
            settings={k: v if type(v) is int else str(v) for k, v in result.settings.items()},
            occurrence=seen[key],
        )


def _from_results(name: str, spec: MetricSpec, results: list[Measurement]) -> Iterator[Reading]:
    named = list(zip(labels(results), results, origins(name, spec, results), strict=True))
    if select := spec.select:
        known = [label or result.name for label, result, _ in named]
        named = [each for each in named if _is_selected(select, *each[:2])] or [
            # It may have been this result's label while the log held other results.
            each
            for each in named
            if describes(select, each[1].name, each[1].settings)
        ]
        if not named:
            raise missing(f'no result is named "{select}".', did_you_mean(select, known))
    for label, result, origin in named:
        title = f"{name}/{one_line(label)}" if label else name
        subject = f'"{one_line(result.name, 80)}"' if result.name else "the result"
        if result.error:
            raise missing(
                f"{subject} failed: {one_line(result.error, 200)}.",
                'Mend that benchmark, or leave it out with "select".',
            )
        figure, fallback = origin.figure, result.placement.fallback
        # The share has a gate of its own to judge a fallback.
        allowed = "all" if figure == _SHARE else spec.allow_fallback
        doubts = judge_fallback(fallback, allowed, f"{subject}: " if label else "")
        if figure == _SHARE and (share := _share(title, result.placement)):
            yield replace(share[0], origin=origin)
            continue
        if figure not in result.figures:
            raise missing(f"{subject} has no {figure}.", f"It has: {', '.join(result.figures)}.")
        better: Better = "higher" if figure.endswith("_per_s") else "lower"
        if spec.better == "higher" != better:
            raise unreadable(f"{figure} is better when lower.", 'Remove "better".')
        finite(value := result.figures[figure])  # a plug-in's parser may give NaN
        parts = result.samples_ms if figure == result.main else ()
        yield Reading(
            title, value, unit_of(figure), better, parts=parts, doubts=doubts, origin=origin
        )
        for other in _ALSO_KEPT:
            if other in result.figures and spec.figure is None:
                yield Reading(
                    f"{title}.{other}",
                    result.figures[other],
                    unit_of(other),
                    "lower",
                    asked_for=False,
                    origin=origin.model_copy(update={"figure": other}),
                )


def _is_selected(select: str, label: str, result: Measurement) -> bool:
    names = (label, result.name, str(result.settings.get("test", "")))
    return any(name == select or fnmatchcase(name, select) for name in names)
