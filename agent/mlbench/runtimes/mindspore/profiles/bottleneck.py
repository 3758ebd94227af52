"""Finds what holds a data pipeline back: full queues lie before it, and empty ones after it."""

from collections.abc import Sequence
from statistics import fmean

from mlbench.base.text import one_line, plural
from mlbench.results.check import PipelineOperator
from mlbench.runtimes.mindspore.profiles.minddata import Cpu, Iteration, Operator, Pipeline

_FULL = 0.5
_STARVED = 0.25  # the share of batches that may find the queue empty in a pipeline that keeps up
_FEWEST_SAMPLES = 3


def draw(pipeline: Pipeline, cpu: Cpu, iteration: Iteration) -> tuple[list[PipelineOperator], str]:
    """The operators from the root down, and a sentence on where the bottleneck is."""
    percents = {
        operator.op_id: _mean(operator.metrics.user_utilization)
        + _mean(operator.metrics.sys_utilization)
        for operator in cpu.op_info
    }
    culprit, note = _locate(pipeline, iteration)
    operators = [
        PipelineOperator(
            id=operator.op_id,
            type=one_line(operator.op_type, 80),
            children=operator.children,
            workers=operator.num_workers,
            queue_fill=_fill(operator) if operator.metrics else None,
            cpu_percent=percents.get(operator.op_id),
            bottleneck=operator is culprit,
        )
        for operator in pipeline.from_root()
    ]
    return operators, one_line(note, 400)


def _locate(pipeline: Pipeline, iteration: Iteration) -> tuple[Operator | None, str]:
    waits = f"{iteration.starved:,} of {iteration.batches:,} batches found the queue empty"
    if iteration.starved <= _STARVED * iteration.batches:
        return None, f"The pipeline keeps up, so the consumer sets the pace: {waits}."
    if pipeline.samples < _FEWEST_SAMPLES:
        return None, (
            f"The consumer waits for the pipeline: {waits}. With "
            f"{plural(pipeline.samples, 'queue sample')} no operator can be named; "
            "run longer, or shorten the sampling interval."
        )
    by_id = {operator.op_id: operator for operator in pipeline.op_info}
    culprit = min(_queued(pipeline.roots, by_id), key=_fill)
    while inputs := _queued([by_id[child] for child in culprit.children], by_id):
        emptiest = min(inputs, key=_fill)
        if _fill(emptiest) >= _FULL:
            break
        culprit = emptiest
    before = f"its input is {min(map(_fill, inputs)):.0%} full" if inputs else "it is a source"
    return culprit, (
        f"{culprit.op_type} (id {culprit.op_id}) is the bottleneck: {before}, its output queue is "
        f"{_fill(culprit):.0%} full, and {waits}."
    )


def _queued(operators: Sequence[Operator], by_id: dict[int, Operator]) -> list[Operator]:
    """These operators, with each inline one replaced by what feeds it."""
    reached = list(operators)
    for operator in reached:
        if not operator.metrics:
            reached += [by_id[child] for child in operator.children]
    return [operator for operator in reached if operator.metrics]


def _fill(operator: Operator) -> float:
    assert operator.metrics
    queue = operator.metrics.output_queue
    return min(1.0, _mean(queue.size) / queue.length)


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else 0.0
