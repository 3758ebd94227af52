"""One try of one case on one device. It gathers evidence, and decides nothing."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from mlbench.base.cause import CaseFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.base.files import remove_tree
from mlbench.devices.protocol import Exit
from mlbench.lab.station import Lease, Station
from mlbench.metrics.series import Series
from mlbench.results.device import Health
from mlbench.results.folder import CASES, FILES
from mlbench.runner.attempt import checking, goldens, old_outputs
from mlbench.runner.attempt.cache_use import CacheUse
from mlbench.runner.attempt.case_folder import open_folder, with_excerpt
from mlbench.runner.attempt.checking import FinishedRun
from mlbench.runner.attempt.commands import Commands
from mlbench.runner.attempt.exits import suspect_a_stall, suspect_the_accelerator, suspect_the_disk
from mlbench.runner.attempt.log import CaseLog
from mlbench.runner.attempt.profiling import Profiling
from mlbench.runner.attempt.recorder import Recorder
from mlbench.runner.attempt.turns import Outcome, Turns
from mlbench.runner.job import Job, RunOptions
from mlbench.runner.verdict.evidence import (
    Accepted,
    AttemptEvidence,
    BadExit,
    Checked,
    Completed,
    Interrupted,
    Measured,
    Problem,
    RunsEnded,
    Sampled,
    SetUp,
    SkipAsked,
)
from mlbench.runner.verdict.rules import attempt_verdict, expected_failure_of, objection

_GREEN_EXCERPT_BYTES = 2048

Checking = Callable[[], AbstractContextManager[Any]]
"""Is held while checks use the host."""


class Attempt:
    """`use_device` and then `conclude`, which may run while the device does its next case."""

    def __init__(
        self,
        job: Job,
        station: Station,
        lease: Lease,
        health: Health,
        options: RunOptions,
        stop: threading.Event,
        show: Callable[[str], None],
    ) -> None:
        self.job, self.case, self.station = job, job.case, station
        self.recorder = Recorder(station, health, stop)
        self._options, self._stop, self._lease = options, stop, lease
        self._folder = options.out / CASES / job.case.folder
        cache = CacheUse(job.evidence, station, options, stop, self.recorder.note)
        self._commands = Commands(
            job.evidence, station, lease, options, self._folder, self.recorder, stop, show, cache
        )
        self._updating = options.update_expected and not expected_failure_of(job.case)
        self._unchecked: FinishedRun | None = None
        self._awaiting_update: list[FinishedRun] = []
        self._profiling = Profiling(self._commands)
        self._has_shown_checks = False
        self._stalled: Exit | None = None
        assert station.facts is not None
        self._series = Series(
            job.case.spec.metrics,
            repeat=job.case.spec.repeat,
            paired=job.case.spec.paired,
            baseline=options.baseline,
            case_id=job.case.id,
            facts=station.facts,
            family=options.gates,
        )

    @property
    def has_checks_left(self) -> bool:
        spec = self.case.spec
        return bool(self._awaiting_update or (self._unchecked and (spec.checks or spec.metrics)))

    def use_device(self, prepare: Callable[[Job], None], checks_turn: Checking) -> None:
        """`prepare` returns once the case's inputs are there and the device is set up."""
        with self.recorder.timing(), self.recorder.noting_errors():
            open_folder(self._folder, len(self.job.evidence.attempts))
            prepare(self.job)
            if self.case.spec.has_setup:
                self.recorder.note(SetUp())
            log = CaseLog(self._folder)
            try:
                to_keep = self._run_series(log, checks_turn)
                self.recorder.note(RunsEnded())
                self._commands.pull(to_keep)
                self._profile(to_keep)
                self._lease.verify()
                self.recorder.note(Completed())
            finally:
                with suppress(MlbenchError):
                    log.end_run()
                log.close()
        with self.recorder.noting_errors():
            self._commands.leave_workspaces()

    def conclude(self) -> AttemptEvidence:
        recorder = self.recorder
        with recorder.timing():
            with recorder.noting_errors():
                if self._unchecked and not recorder.evidence().all(Interrupted):
                    self._check(self._unchecked)
            with recorder.noting_errors():
                self._apply_gates()
                self._update_goldens()
                self._store_in_cache()
        self._remove_fetched()
        found, room = objection(self.case, recorder.evidence()), self._options.excerpt_bytes
        if found is None or found.status == "skipped":
            room = min(room, _GREEN_EXCERPT_BYTES)
        with suppress(OSError):
            recorder.trace = with_excerpt(recorder.trace, self._folder, room)
        return recorder.evidence()

    def _run_series(self, log: CaseLog, checks_turn: Checking) -> FinishedRun:
        """Gives the run whose files are kept: the candidate's, unless the base alone is red."""
        spec, turns = self.case.spec, Turns(self.case, self._series)
        latest: dict[tuple[bool, bool], FinishedRun] = {}
        for turn in turns:
            if self._stop.wait(turn.pause_s):
                raise Cancelled
            if not self._updating:
                self._remove_fetched()
            run = self._commands.run(turn, log)
            if run.fetch_fault:
                if not expected_failure_of(self.case):  # an excuse must know all that failed
                    with checks_turn():
                        self._check(run)
                raise run.fetch_fault
            if spec.repeat == 1 and not spec.paired and not _set_aside(run):
                self._unchecked = run
                return run
            with checks_turn():
                outcome = self._check(run)
            turns.report(turn, outcome, _set_aside(run))
            fails = outcome == "red" and not self._is_of_base_revision(run)
            latest[fails, turn.variant != "base"] = run
        return latest[max(latest)]

    def _check(self, run: FinishedRun) -> Outcome:
        """Every check runs, so that the results show all that is wrong."""
        if isinstance(run.ended, SkipAsked):
            return "skipped"
        bad_exit, source = isinstance(run.ended, BadExit), self.case.source
        checks = checking.checks_to_run(run.spec, run.ended)
        if run.fetch_fault:
            checks = [each for each in checks if not each.check.reads()]
        updating = self._updating and not bad_exit and not self._is_of_base_revision(run)
        if updating and any(goldens.may_write(each.check) for each in checks):
            checks = [each for each in checks if not goldens.may_write(each.check)]
            self._awaiting_update.append(run)
        checked: list[Checked] = []
        folders = self._commands.folders.get(run.turn.variant, ())
        try:
            for listed in checks:
                found = checking.run_check(listed, run.run, run.context, source)
                checked.append(old_outputs.with_doubt(found, listed.check, run.context, folders))
        except Exception:  # one that breaks down takes nothing from those before it
            self.recorder.note(*checked)
            raise
        red = bad_exit or any(each.result.status in ("failed", "error") for each in checked)
        unmatched = [] if red else list(checking.unmatched_pulls(run, source))
        if not bad_exit and (red or unmatched):
            suspect_the_disk(self.job.evidence, run.context.log)
            suspect_the_accelerator(self.job.evidence, run.context.log)
        first = not self._has_shown_checks and run.turn.variant != "base"
        self._has_shown_checks |= first
        self.recorder.note(*(checked if first or red else map(checking.in_brief, checked)))
        self.recorder.note(*unmatched)
        return "red" if red or unmatched else self._take_sample(run)

    def _take_sample(self, run: FinishedRun) -> Outcome:
        if _set_aside(run):
            return "set-aside"
        if run.fetch_fault and any(metric.reads() for metric in run.spec.metrics.values()):
            return "sound"
        context = run.context
        values = {key: value for o in run.observed for key, value in o.observation.values.items()}
        try:
            self._series.record(
                run.turn, context.log, context.stdout, context.folder, run.exit.seconds, values
            )
        except CaseFault as fault:
            suspect_the_accelerator(self.job.evidence, context.log)
            self.recorder.note(Problem(fault.cause, self.case.source.place("metrics"), run.run))
            return "red"
        if not run.turn.warmup:
            folders = self._commands.folders.get(run.turn.variant, ())
            reads = (metric.reads() for metric in run.spec.metrics.values())
            old = (line for each in reads for line in old_outputs.doubts(each, context, folders))
            self.recorder.note(Sampled(run.run, tuple(old)))
            if run.exit.stalled_s > 0:
                self._stalled = run.exit
        return "sound"

    def _profile(self, last: FinishedRun) -> None:
        """Only a command that ran well is worth profiling."""
        sound = last is self._unchecked or any(
            each.run == last.run for each in self.recorder.evidence().all(Sampled)
        )
        if self.case.spec.operators and sound and isinstance(last.ended, Accepted):
            self._profiling.run(self._series.results())

    def _apply_gates(self) -> None:
        metrics = tuple(map(self._profiling.explain, self._series.results()))
        if self._stalled and any(metric.status == "failed" for metric in metrics):
            suspect_a_stall(self.job.evidence, self._stalled)
        self.recorder.note(Measured(metrics))

    def _update_goldens(self) -> None:
        if not self._awaiting_update or objection(self.case, self.recorder.evidence()):
            return
        for checked in goldens.update_goldens(self._awaiting_update, self.case.source, self._stop):
            self.recorder.note(checked)

    def _is_of_base_revision(self, run: FinishedRun) -> bool:
        return run.turn.variant == "base" and self.case.pairs_with_base

    def _store_in_cache(self) -> None:
        if not (self.case.spec.cache and (run := self._unchecked)):
            return
        if attempt_verdict(self.case, self.recorder.evidence()).status == "passed":
            self._commands.cache.store(run.exit, run.context, self._folder / FILES)

    def _remove_fetched(self) -> None:
        while self._commands.fetched:
            with suppress(OSError):
                remove_tree(self._commands.fetched.pop())


def _set_aside(run: FinishedRun) -> str:
    """Why its sample does not count. A warm-up gives none, nor does a stage with no metrics."""
    reasons = (each.observation.set_aside for each in run.observed)
    return "" if run.turn.warmup or not run.spec.metrics else next(filter(None, reasons), "")
