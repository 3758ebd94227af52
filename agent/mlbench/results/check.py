"""What results record about a check."""

from mlbench.base.spec import Record, Status
from mlbench.base.text import plural
from mlbench.results.sections import Bar, Bars, Diagram, Node, Section, Sections
from mlbench.tensors.replay.result import Replay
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
    judged: bool = True
    """False if it failed for want of anything to judge, which `expect_failure` does not excuse."""
    details: list[str] = []
    warnings: list[str] = []
    place: Place | None = None
    """Where the manifest asks for it."""
    sections: Sections = []
    """Tables, bars, diagrams, text and files, which the reports show below the message."""
    comparison: Comparison | None = None
    """Tensors, which the HTML report lets one explore."""
    replay: Replay | None = None
    """Operators, each judged on the inputs that the device gave it."""
    tests: list[SuiteTest] = []
    """Each becomes a test case of junit.xml."""
    pipeline: list[PipelineOperator] = []
    pipeline_note: str = ""
    """Where the pipeline's bottleneck is, and why."""
    slowest_operators: list[OperatorTime] = []

    def shown_sections(self) -> list[Section]:
        """Results of release 1.0 have no `sections`, but hold the same in the last three fields."""
        return self.sections or [
            *pipeline_diagram(self.pipeline, self.pipeline_note),
            *operator_bars(self.slowest_operators),
        ]


def operator_bars(operators: list[OperatorTime]) -> list[Section]:
    bars = [Bar(label=o.name, value=o.total_ms, note=plural(o.count, "call")) for o in operators]
    return [Bars(title="Slowest operators", unit="ms", bars=bars)] if bars else []


def pipeline_diagram(operators: list[PipelineOperator], note: str) -> list[Section]:
    busiest = max([100, *(operator.cpu_percent or 0 for operator in operators)])
    nodes = [
        Node(
            id=o.id,
            label=o.type,
            note=f"id {o.id}" + (f" · {plural(o.workers, 'worker')}" if o.workers else ""),
            inputs=o.children,
            gauges=[
                _gauge("queue", o.queue_fill and 100 * o.queue_fill, 100, "inline"),
                _gauge("CPU", o.cpu_percent, busiest, "not sampled"),
            ],
            marked=o.bottleneck,
        )
        for o in operators
    ]
    return [Diagram(title="Pipeline", nodes=nodes, note=note)] if nodes else []


def _gauge(label: str, percent: float | None, full: float, unknown: str) -> Bar:
    note = unknown if percent is None else f"{percent:.0f}%"
    return Bar(label=label, value=(percent or 0) / full, note=note)
