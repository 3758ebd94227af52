"""The three files that MindData's profiling manager saves for a rank."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from mlbench.base.spec import Record
from mlbench.runtimes.mindspore import limits
from mlbench.runtimes.mindspore.profiles.reading import ProfileFile

INLINE_OPERATORS = frozenset(
    f"{name}Op"
    for name in ("Zip", "Concat", "EpochCtrl", "Rename", "Skip", "Repeat", "Take", "Project")
)
# These feed a device, so they may have no output queue although they are not inline.
_SINKS = frozenset({"DeviceQueueOp", "DataQueueOp"})
# The first two numbers of a batch's lines: push, batch and pipeline time. The queue's comes last.
_TIME_LINES = ((0, 1), (0, 2), (0, 0))
_QUEUE_LINE = 1
LINES_PER_BATCH = len(_TIME_LINES) + 1

Count = Annotated[int, Field(strict=True, ge=0, lt=1 << 63)]
Percent = Annotated[float, Field(strict=True, ge=0, le=1e9)]
Megabytes = Annotated[
    list[Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]], Field(min_length=1)
]


class Queue(Record):
    length: Annotated[Count, Field(gt=0)]
    size: list[Count]


class QueueMetrics(Record):
    output_queue: Queue


class Operator(Record):
    op_id: Count
    op_type: str
    num_workers: Count = 0
    children: list[Count] = []
    metrics: QueueMetrics | None


class Pipeline(Record):
    sampling_interval: Count
    op_info: list[Operator] = Field(min_length=1, max_length=limits.PIPELINE_OPERATORS)

    @property
    def roots(self) -> list[Operator]:
        children = {child for operator in self.op_info for child in operator.children}
        return [operator for operator in self.op_info if operator.op_id not in children]

    @property
    def samples(self) -> int:
        return min((len(o.metrics.output_queue.size) for o in self.op_info if o.metrics), default=0)

    def from_root(self) -> list[Operator]:
        """Each operator before those that feed it."""
        by_id = {operator.op_id: operator for operator in self.op_info}
        order = self.roots
        for operator in order:
            order += [by_id[child] for child in operator.children]
        return order


class Utilization(Record):
    user_utilization: list[Percent]
    sys_utilization: list[Percent]


class OperatorCpu(Record):
    op_id: Count
    metrics: Utilization


class ProcessMemory(Record):
    pss_mbytes: Megabytes
    rss_mbytes: Megabytes
    vss_mbytes: Megabytes


class SystemMemory(Record):
    available_sys_memory_mbytes: Megabytes
    total_sys_memory_mbytes: Megabytes
    used_sys_memory_mbytes: Megabytes


class Cpu(Record):
    sampling_interval: Count
    time_stamp: list[Count] = []
    op_info: list[OperatorCpu]
    process_memory_info: ProcessMemory
    system_memory_info: SystemMemory


@dataclass(frozen=True)
class Iteration:
    """What the consumer of the pipeline saw."""

    batches: int
    starved: int
    """How many batches found the last queue empty."""
    batch_time_ms: int


def read_pipeline(file: ProfileFile) -> Pipeline:
    pipeline = file.model(Pipeline)
    for operator in pipeline.op_info:
        title = f"{operator.op_type} (id {operator.op_id})"
        inline = operator.op_type in INLINE_OPERATORS
        if inline and operator.metrics:
            raise file.fault(f"{title} is inline, so its metrics should be null")
        if not inline and not operator.metrics and operator.op_type not in _SINKS:
            raise file.fault(f"{title} is not inline, yet it has no output_queue")
    ids = Counter(operator.op_id for operator in pipeline.op_info)
    children = Counter(child for operator in pipeline.op_info for child in operator.children)
    # In this order, so that the walk from the root meets no unknown id and no loop.
    if (
        len(ids) < len(pipeline.op_info)
        or children - ids
        or len(pipeline.roots) != 1
        or len(pipeline.from_root()) != len(ids)
    ):
        raise file.fault("the operators' ids and children do not form one tree")
    return pipeline


def read_iteration(file: ProfileFile) -> Iteration:
    count = starved = batch_time_ms = 0
    for number, line in enumerate(file.lines(), start=1):
        if not (words := line.split(maxsplit=5)):
            continue
        # The earliest releases write no timestamp.
        if len(words) not in (4, 5) or not all(map(_is_integer, words)):
            raise file.fault("a line should be five whole numbers", number)
        kind, extra, batch, value = map(int, words[:4])
        before, place = divmod(count, LINES_PER_BATCH)
        is_queue = place == len(_TIME_LINES)
        fits = kind == _QUEUE_LINE if is_queue else (kind, extra) == _TIME_LINES[place]
        if not fits or batch != before + 1:
            raise file.fault(f"this should be line {place + 1} of 4 for batch {before + 1}", number)
        starved += is_queue and value == 0
        batch_time_ms += value if (kind, extra) == _TIME_LINES[1] else 0
        count += 1
    if not count or count % LINES_PER_BATCH:
        raise file.fault(f"{count:,} lines, but each batch should have four")
    return Iteration(count // LINES_PER_BATCH, starved, batch_time_ms)


def _is_integer(word: str) -> bool:
    return len(word) <= 20 and word.removeprefix("-").isdecimal()
