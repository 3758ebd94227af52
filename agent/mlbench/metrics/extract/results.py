"""The samples in a benchmark tool's results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from mlbench.base.errors import did_you_mean
from mlbench.base.output import Output
from mlbench.base.text import one_line
from mlbench.metrics.extract.sample import Reading, missing, unit_of
from mlbench.metrics.log import Log
from mlbench.metrics.numbers import finite, unreadable
from mlbench.metrics.runtime import Measurement, describes, labels, measure
from mlbench.metrics.spec import MetricSpec
from mlbench.results.metric import Better, Origin

_ALSO_KEPT = ("load_ms", "first_ms", "peak_memory_mib")


def of_runtime(name: str, spec: MetricSpec, outputs: Sequence[Output]) -> list[Reading]:
    """Each tool's results come from the first of `outputs` that has any."""
    found: list[tuple[str, Measurement]] = []
    for output in {output.size: output for output in outputs}.values():
        seen = {tool for tool, _ in found}
        found += measure(Log(output, spec.decimal), spec.runtime or "auto", but=seen)
    if not found:
        tool = "any known runtime" if spec.runtime == "auto" else spec.runtime
        raise missing(
            f"{spec.file or 'the log'} has no timing from {tool}.",
            "Check that the command runs the benchmark, and that its output is not redirected.",
        )
    return list(_from_results(name, spec, [result for _, result in found]))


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
        figure = origin.figure
        if figure not in result.figures:
            raise missing(f"{subject} has no {figure}.", f"It has: {', '.join(result.figures)}.")
        better: Better = "higher" if figure.endswith("_per_s") else "lower"
        if spec.better == "higher" != better:
            raise unreadable(f"{figure} is better when lower.", 'Remove "better".')
        finite(value := result.figures[figure])  # a plug-in's parser may give NaN
        parts = result.samples_ms if figure == result.main else ()
        yield Reading(title, value, unit_of(figure), better, parts=parts, origin=origin)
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
