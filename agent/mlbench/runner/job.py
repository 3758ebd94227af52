"""A case on its way through a run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from mlbench.base.cause import Cause
from mlbench.base.spec import Status
from mlbench.metrics.baseline import Baseline
from mlbench.plan.case import Case
from mlbench.results.run import Attempt, CaseResult


class Watcher(Protocol):
    def activity(self, station: str, text: str) -> None: ...

    def notice(self, station: str, text: str) -> None: ...


@dataclass(frozen=True)
class RunOptions:
    root: Path
    out: Path
    jobs: int
    again: Callable[[Case], str]
    """Gives the command that runs a case alone."""
    excerpt_bytes: int
    """How much of a red case's log goes into the results."""
    baseline: Baseline | None = None
    gates: int = 0
    """How many speed gates the whole plan has."""
    fail_fast: bool = False
    keep: bool = False
    update_expected: bool = False


@dataclass(eq=False, slots=True)
class Job:
    case: Case
    planned: Case
    """What other cases name in their `needs`. It is `case` itself, but for a selector's `each`."""
    attempts: list[Attempt] = field(default_factory=list)
    last: CaseResult | None = None
    """The outcome of the latest attempt."""
    excluded_devices: frozenset[str] = frozenset()
    """Devices on which another try is of no use."""
    lost_devices: tuple[str, ...] = ()
    """Devices that went down while they ran its command."""
    shared_device: bool = False
    """One of those has slots, so a case in another slot may have taken it down."""
    avoided_devices: frozenset[str] = frozenset()
    """Devices that let it down, and get another try only when no other is left."""


def outcome(case: Case, status: Status, message: str, **fields: Any) -> CaseResult:
    fields.setdefault("place", case.source.place())
    return CaseResult(
        id=case.id,
        stage=case.stage,
        origin=case.origin,
        matrix=dict(case.matrix),
        tags=case.spec.tags,
        status=status,
        message=message,
        **fields,
    )


def red_fields(cause: Cause) -> dict[str, Any]:
    status = "failed" if cause.blame == "model" else "error"
    return {"status": status, "message": cause.message, "cause": cause}
