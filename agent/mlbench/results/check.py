"""What results record about a check."""

from mlbench.base.spec import Record, Status
from mlbench.tensors.result import Comparison


class Place(Record):
    """A position in a user's file."""

    file: str
    """Relative to a workflow's checkout, or else to the folder where mlbench ran, if inside it."""
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class SuiteTest(Record):
    """One test of a suite that ran on the device."""

    name: str
    classname: str = ""
    status: Status
    duration_s: float = 0
    message: str = ""
    details: str = ""


class PipelineOperator(Record):
    """One operator of a data pipeline."""

    id: int
    type: str
    children: list[int] = []
    workers: int = 0
    queue_fill: float | None = None
    """Its output queue's mean fill, from 0 to 1; null for an inline operator."""
    cpu_percent: float | None = None
    bottleneck: bool = False


class OperatorTime(Record):
    name: str
    total_ms: float
    count: int


class CheckResult(Record):
    kind: str = ""
    status: Status
    message: str
    """One line that says what was found."""
    details: list[str] = []
    warnings: list[str] = []
    place: Place | None = None
    """Where the manifest asks for it."""
    comparison: Comparison | None = None
    tests: list[SuiteTest] = []
    pipeline: list[PipelineOperator] = []
    pipeline_note: str = ""
    """Where the pipeline's bottleneck is, and why."""
    slowest_operators: list[OperatorTime] = []
