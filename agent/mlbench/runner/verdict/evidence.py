"""What was asked of a case, what ran and what was checked. It is only ever added to."""

from dataclasses import dataclass, field
from typing import TypeVar

from mlbench.base.cause import Cause
from mlbench.metrics.series import Variant
from mlbench.monitors.monitor import Observation
from mlbench.plan.case import Case
from mlbench.results.check import CheckResult, Place
from mlbench.results.device import Facts, Health
from mlbench.results.metric import MetricResult
from mlbench.results.operators import ProfiledOperator
from mlbench.results.run import CaseResult

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessRun:
    """One start of the command within an attempt."""

    number: int
    name: str = ""
    """Such as `run 2 of 5`; empty for the only one."""
    variant: Variant | None = None


@dataclass(frozen=True)
class Exited:
    run: ProcessRun
    code: int | None
    """None after a timeout."""


@dataclass(frozen=True)
class Accepted:
    """The stage allows the exit code, and the device was sound and ours."""

    run: ProcessRun


@dataclass(frozen=True)
class BadExit:
    run: ProcessRun
    cause: Cause
    started: bool = True
    """False if a shell, loader or interpreter refused the program."""


@dataclass(frozen=True)
class UnexplainedExit:
    """A bad exit, after which the device could not be asked whose fault it was."""

    run: ProcessRun
    code: int


@dataclass(frozen=True)
class SkipAsked:
    run: ProcessRun
    reason: str


@dataclass(frozen=True)
class Checked:
    run: ProcessRun
    index: int
    """The check's position in the stage."""
    result: CheckResult
    judged: bool = True
    """False if the check lacked what it judges by, such as a readable golden file."""


@dataclass(frozen=True)
class Observed:
    run: ProcessRun
    monitor: str
    observation: Observation
    files: tuple[str, ...] = ()
    """Relative to the case's folder."""


@dataclass(frozen=True)
class Sampled:
    """The run counts towards `repeat`, and gave each metric a sample."""

    run: ProcessRun
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measured:
    """The metrics with their gates applied, over the samples that there are."""

    metrics: tuple[MetricResult, ...]


@dataclass(frozen=True)
class Problem:
    """Something wrong, of the model's or the runner's, that another device would not mend."""

    cause: Cause
    place: Place | None = None
    run: ProcessRun | None = None
    judged: bool = False
    """The program ran and was found wrong, as opposed to never having been judged."""


@dataclass(frozen=True)
class DeviceFault:
    cause: Cause
    transient: bool = True
    went_down: bool = False
    """The device was lost under the command, which may be the reason."""


@dataclass(frozen=True)
class Interrupted:
    """The run was stopped during the attempt."""


@dataclass(frozen=True)
class Reused:
    """The command's log and files come from the cache. All that follows judges them anew."""

    made: str


@dataclass(frozen=True)
class NotProfiled:
    reason: str


@dataclass(frozen=True)
class NotCached:
    """The stage says `cache`, and its run could not be stored."""

    reason: str


@dataclass(frozen=True)
class SetUp:
    """The stage's set-up was in force on the device."""


@dataclass(frozen=True)
class Quarantined:
    """The attempt failed, on a device that has since been shown to be sick."""

    cause: Cause


@dataclass(frozen=True)
class PassedOver:
    """A second opinion failed on a device that may be sick too, so another is asked instead."""


@dataclass(frozen=True)
class RunsEnded:
    """No further process run was called for."""


@dataclass(frozen=True)
class Completed:
    """Its files are pulled, and the device was ours to the end."""


Event = (
    Exited
    | Accepted
    | BadExit
    | UnexplainedExit
    | SkipAsked
    | Checked
    | Observed
    | Sampled
    | Measured
    | Problem
    | DeviceFault
    | Interrupted
    | Reused
    | NotProfiled
    | NotCached
    | SetUp
    | Quarantined
    | PassedOver
    | RunsEnded
    | Completed
)


@dataclass(frozen=True)
class Trace:
    """What reports show of an attempt. No verdict reads it."""

    facts: Facts | None = None
    health: Health | None = None
    duration_s: float = 0
    sent_bytes: int = 0
    cached_bytes: int = 0
    shell: str = ""
    log_head: str = ""
    log_tail: str = ""
    log_omitted_bytes: int = 0
    operators: list[ProfiledOperator] = field(default_factory=list)


@dataclass(frozen=True)
class AttemptEvidence:
    device: str
    events: tuple[Event, ...]
    shared_device: bool = False
    """The device has slots, so other cases may have run beside this one."""
    trace: Trace = field(default_factory=Trace)

    def all(self, kind: type[T]) -> list[T]:
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def fault(self) -> DeviceFault | None:
        return next(iter(self.all(DeviceFault)), None)


@dataclass(frozen=True)
class LeftOut:
    """The manifest or the selection says not to run it."""

    reason: str


@dataclass(frozen=True)
class NeedUnmet:
    needed: CaseResult


@dataclass(frozen=True)
class NoDevice:
    cause: Cause
    device: str | None = None
    absent: bool = False
    """No such device is there, as opposed to one that is there and faulty."""


@dataclass(frozen=True)
class NotDownloaded:
    cause: Cause
    place: Place | None


@dataclass(frozen=True)
class Aborted:
    """The run was cancelled or killed, or mlbench broke down."""

    cause: Cause


@dataclass(frozen=True)
class FailedFast:
    after: str
    """The id of the red case."""


Ending = LeftOut | NeedUnmet | NoDevice | NotDownloaded | Aborted | FailedFast


@dataclass(frozen=True)
class Evidence:
    case: Case
    attempts: tuple[AttemptEvidence, ...] = ()
    ending: Ending | None = None
    """Why it got no further attempt, although one was due."""
    second_opinions: tuple[AttemptEvidence, ...] = ()
    """Tries that test the device on which it failed. They count only through `Quarantined`."""

    @property
    def lost_devices(self) -> list[str]:
        """Those that went down while they ran its command, once for each time."""
        return [each.device for each in self.attempts if each.fault and each.fault.went_down]
