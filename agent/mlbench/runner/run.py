"""One whole run, from the selected cases to their result."""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Protocol

from mlbench import __version__
from mlbench.base.cause import Cause
from mlbench.lab.inventory import Lab
from mlbench.plan.case import Case
from mlbench.plan.selection import Selection
from mlbench.results.folder import OutputFolder
from mlbench.results.run import CaseResult, RunResult, worst
from mlbench.runner.faults import host_fault
from mlbench.runner.job import RunOptions, Watcher
from mlbench.runner.scheduling.per_device import connection_threads, jobs_of
from mlbench.runner.scheduling.scheduler import Inbox, Scheduler
from mlbench.runner.verdict.evidence import Aborted, Evidence
from mlbench.runner.verdict.rules import verdict

_UNFINISHED = Cause(
    code="unfinished",
    blame="lab",
    message="mlbench was killed before this case finished.",
    remedy="Run it again.",
)


class Progress(Watcher, Protocol):
    total: int

    def finished(self, case: CaseResult) -> None: ...


def execute(
    head: RunResult,
    selection: Selection,
    lab: Lab,
    options: RunOptions,
    folder: OutputFolder,
    progress: Progress,
    inbox: Inbox,
    also_tell: Callable[[CaseResult], None],
) -> RunResult:
    """`head` says what is tested. Its cases, kept from an earlier run, only join the journal."""
    started = time.monotonic()
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    run = head.model_copy(update={"started": now, "mlbench_version": __version__})
    if options.update_expected:
        from mlbench.tensors.golden import forget_settled

        forget_settled()
    _learn_models(selection, lab, progress, inbox)
    jobs = jobs_of(selection.cases, lab.stations)
    progress.total = len(jobs)
    try:
        folder.claim_cases([job.case.folder for job in jobs])
        folder.begin(
            run.model_copy(update={"cases": [*head.cases, *(_stub(job.case) for job in jobs)]})
        )
    except OSError as error:
        raise host_fault(error) from None

    def finished(case: CaseResult) -> None:
        folder.record(case)
        progress.finished(case)
        also_tell(case)

    scheduler = Scheduler(jobs, lab, options, progress, inbox)
    cases = scheduler.run(selection.left_out, finished)
    status = worst(case.status for case in cases)
    return run.model_copy(
        update={
            "status": status,
            "message": _why_skipped(selection) if status == "skipped" else "",
            "duration_s": round(time.monotonic() - started, 3),
            "cancelled": scheduler.cancelled,
            "warnings": scheduler.warnings,
            "quarantined": scheduler.quarantined,
            "cases": cases,
        }
    )


def _learn_models(selection: Selection, lab: Lab, watcher: Watcher, inbox: Inbox) -> None:
    stop = threading.Event()
    running = [case for case in selection.cases if case not in selection.left_out]
    threads = connection_threads(running, lab.stations, stop, watcher)
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive() and inbox.empty():
            thread.join(0.05)
    stop.set()


def _stub(case: Case) -> CaseResult:
    """Short, since the journal holds one for every case."""
    whole = verdict(Evidence(case, ending=Aborted(_UNFINISHED)))
    names = {"id": case.id, "stage": case.stage, "origin": case.origin}
    return CaseResult.model_validate(
        names | {"status": whole.status, "message": whole.message, "cause": whole.cause}
    )


def _why_skipped(selection: Selection) -> str:
    if selection.shard and not selection.cases:
        return f"shard {selection.shard.index}/{selection.shard.count} has no cases."
    return "every case was skipped on purpose, so nothing ran."
