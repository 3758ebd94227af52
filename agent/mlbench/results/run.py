"""The model of results.json."""

from collections.abc import Iterable, Sequence
from typing import Literal

from mlbench.base.cause import Cause
from mlbench.base.spec import Record, Status
from mlbench.results.check import CheckResult, Place
from mlbench.results.device import Facts, Health
from mlbench.results.metric import MetricResult
from mlbench.results.operators import ProfiledOperator
from mlbench.results.sections import Sections

BEST_TO_WORST: tuple[Status, ...] = ("skipped", "passed", "error", "failed")
EXIT_CODES: dict[Status, int] = {"passed": 0, "skipped": 0, "failed": 1, "error": 3}


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=BEST_TO_WORST.index, default="skipped")


class Attempt(Record):
    device: str
    status: Status
    message: str = ""
    code: str = ""
    """The code of its cause."""
    duration_s: float = 0
    log: str = ""
    """Its log, relative to the output folder."""
    last_lines: list[str] = []
    """The end of its log, if it was red."""


class CaseResult(Record):
    id: str
    stage: str
    status: Status
    device: str | None = None
    """Where it last ran; null when it never reached a device."""
    duration_s: float = 0
    message: str = ""
    """One line: the cause, or the reason for a skip."""
    dir: str = ""
    """Its folder, relative to the output folder. It holds `log.txt` and `files/`."""
    checks: list[CheckResult] = []
    matrix: dict[str, str] = {}
    tags: list[str] = []
    cause: Cause | None = None
    """Set for `failed` and `error`, and for an expected failure."""
    since: Literal["new", "base"] | None = None
    """For a red case: whether it was red on the base too. Null when that is not known."""
    place: Place | None = None
    """The manifest line of the failing check, or else of the stage."""
    again: str = ""
    """The command that runs it alone."""
    origin: str = ""
    """For one of the cases that a selector's `each` makes, the id that the plan gives it."""
    blocked: bool = False
    """It was skipped because something else is red, and not on purpose."""
    broken_base: bool = False
    """It was skipped because the base does not build or run, which is no fault of this change."""
    cached: str = ""
    """If its command did not run, as the cache held its log and files: when it did, in UTC."""
    flaky: bool = False
    """It passed after a retry of a failure."""
    expected_failure: str = ""
    """It failed as the manifest said it would, for this reason."""
    warnings: list[str] = []
    sections: Sections = []
    """The details and files that its monitors gave."""
    exit_code: int | None = None
    metrics: list[MetricResult] = []
    operators: list[ProfiledOperator] = []
    """From its profiling runs; the candidate's in a paired stage."""
    facts: Facts | None = None
    health: Health | None = None
    attempts: list[Attempt] = []
    """Every try, the last one included."""
    sent_bytes: int = 0
    cached_bytes: int = 0
    log_head: str = ""
    log_tail: str = ""
    log_omitted_bytes: int = 0
    """How much of the log lies between `log_head` and `log_tail`."""
    shell: str = ""
    """With `--keep`: the command that opens a shell in its work folder."""

    @property
    def planned_id(self) -> str:
        return self.origin or self.id

    @property
    def red(self) -> bool:
        return self.status in ("failed", "error")


def whole_status(cases: Sequence[CaseResult]) -> Status:
    """A case that was blocked has yet to run, even when what blocked it is red no more."""
    return worst("error" if case.blocked else case.status for case in cases)


class Shard(Record):
    index: int
    """From 1."""
    count: int
    plan_digest: str
    """The same in all shards of one plan."""
    planned: list[str]
    """The ids of all cases of all shards, in order."""


class Quarantine(Record):
    """A device that was taken out of the run, since what failed on it passed elsewhere."""

    device: str
    reason: str
    cases: list[str] = []
    """The ids of the cases that failed on it."""


class Invocation(Record):
    """What a run was asked, so that it can be run again and told from another."""

    options: dict[str, str | list[str] | int | bool] = {}
    """The arguments that it was given, as `--rerun-failed` takes them up."""
    digests: dict[str, str] = {}
    """Of the `manifest` but for its stages, the `settings`, the `checkout` and the `selection`."""
    stages: dict[str, str] = {}
    """The digest of each stage, as written."""
    checkouts: dict[str, str] = {}
    """The commit that each value of `checkout` stood for."""


class RunResult(Record):
    version: Literal[1] = 1
    name: str
    status: Status
    message: str = ""
    """What concerns the whole run: why it is skipped, or which shard is missing."""
    started: str = ""
    """In ISO 8601, UTC."""
    duration_s: float = 0
    cancelled: bool = False
    commit: str = ""
    committed: str = ""
    """When `commit` was made, in ISO 8601, UTC. It orders the runs of a trend."""
    quarantined: list[Quarantine] = []
    mlbench_version: str = ""
    shard: Shard | None = None
    invocation: Invocation | None = None
    warnings: list[str] = []
    cases: list[CaseResult] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def with_warnings(self, *warnings: str) -> "RunResult":
        return self.model_copy(update={"warnings": [*self.warnings, *warnings]})
