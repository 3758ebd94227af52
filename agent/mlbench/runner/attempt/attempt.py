"""One try of one case on one device: push, run, pull and check."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from mlbench.base.cause import CaseFault, Cause, LabFault
from mlbench.base.errors import Cancelled, InputError, MlbenchError
from mlbench.base.files import remove_tree
from mlbench.base.output import Output
from mlbench.base.text import format_duration, one_line
from mlbench.checks.check import CheckContext
from mlbench.devices.protocol import Entry, Exit, Workspace
from mlbench.lab.known_errors import NO_SPACE
from mlbench.lab.station import Lease, Station
from mlbench.manifest.model import Stage
from mlbench.metrics.series import Series, Turn
from mlbench.plan.inputs import pushes_of
from mlbench.results.device import Health
from mlbench.results.folder import CASES, FILES, LOG
from mlbench.results.run import CaseResult
from mlbench.runner.attempt import fetch
from mlbench.runner.attempt.judge import checks_to_run, judge
from mlbench.runner.attempt.log import STREAM_FILES, CaseLog, RunOutput
from mlbench.runner.faults import HostFault, unforeseen
from mlbench.runner.job import Job, RunOptions, outcome, red_fields

_EXPLAINED_BYTES = 32 * 1024
_GREEN_EXCERPT_BYTES = 2048


@dataclass(frozen=True)
class _Run:
    """A process run that has ended, with what its checks read already on the host."""

    turn: Turn
    spec: Stage
    workspace: Workspace
    exit: Exit
    bad_exit: Cause | None
    output: RunOutput
    entries: list[Entry]


class Attempt:
    """`use_device` and then `conclude`, which may run while the device does its next case."""

    def __init__(
        self,
        job: Job,
        station: Station,
        health: Health,
        options: RunOptions,
        stop: threading.Event,
        show: Callable[[str], None],
        prepare: Callable[[Job], None],
    ) -> None:
        self.job, self.case, self.station = job, job.case, station
        self.fault: LabFault | None = None
        """What the device did wrong."""
        self.cancelled = False
        self._options, self._stop, self._show, self._prepare = options, stop, show, prepare
        self._folder = options.out / CASES / job.case.folder
        self._scratch = self._folder / ".checked"
        self._workspaces: dict[str | None, Workspace] = {}
        self._unjudged: _Run | None = None
        self._runs = 0
        self._fields: dict[str, Any] = {"status": "passed", "message": "", "health": health}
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
        return self._unjudged is not None and bool(self.case.spec.checks or self.case.spec.metrics)

    def use_device(self, lease: Lease, checking: Callable[[], AbstractContextManager[Any]]) -> None:
        started = time.monotonic()
        with self._noting_faults():
            self._open_folder()
            self._prepare(self.job)
            log = CaseLog(self._folder)
            try:
                self._run_series(log, checking)
                lease.verify()
            finally:
                with suppress(MlbenchError):
                    log.end_run()
                log.close()
        self._fields["duration_s"] = round(time.monotonic() - started, 3)
        self._leave_workspaces()

    def conclude(self) -> CaseResult:
        with self._noting_faults():
            if self._unjudged and self._fields["status"] == "passed" and not self.cancelled:
                started = time.monotonic()
                self._judge(self._unjudged)
                self._fields["duration_s"] += round(time.monotonic() - started, 3)
            self._gate_metrics()
        with suppress(OSError):
            remove_tree(self._scratch)
        with suppress(OSError):
            self._fields |= self._excerpt()
        return outcome(
            self.case,
            device=self.station.name,
            facts=self.station.facts,
            dir=f"{CASES}/{self.case.folder}",
            **self._fields,
        )

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            self.cancelled = True
        except (CaseFault, HostFault) as fault:
            self._fields |= red_fields(fault.cause)
        except LabFault as fault:
            self.fault = fault
            self._fields |= red_fields(fault.cause) | {"place": self.case.source.place("device")}
        except InputError as error:
            self._fields |= red_fields(CaseFault("bad-input", error.message, error.remedy).cause)
        except Exception as error:
            self._fields |= red_fields(unforeseen(error))

    def _open_folder(self) -> None:
        """An earlier attempt leaves its log, and nothing that could pass for this one's."""
        self._folder.mkdir(parents=True, exist_ok=True)
        if number := len(self.job.attempts):
            with suppress(FileNotFoundError):
                (self._folder / LOG).rename(self._folder / f"log.attempt{number}.txt")
            for name in STREAM_FILES:
                (self._folder / name).unlink(missing_ok=True)
            remove_tree(self._folder / FILES)
        (self._folder / FILES).mkdir()

    def _run_series(
        self, log: CaseLog, checking: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        spec = self.case.spec
        to_keep = last = None
        for turn in self._series.runs():
            if self._stop.wait(turn.pause_s):
                raise Cancelled
            last = self._run_once(turn, log)
            if spec.repeat == 1 and not spec.paired:
                self._unjudged = last
            else:
                with checking():
                    self._judge(last)
            ended = self._fields["status"] != "passed"
            if ended or turn.variant != "base":
                to_keep = last
            if ended:
                break
        if to_keep and to_keep.spec.pull:
            self._show("pulling")
            entries = fetch.named_by(to_keep.spec.pull, to_keep.entries)
            fetched = self._scratch if to_keep is last else None
            fetch.keep(to_keep.workspace, entries, self._folder / FILES, fetched)

    def _run_once(self, turn: Turn, log: CaseLog) -> _Run:
        spec = self.case.base if turn.variant == "base" and self.case.base else self.case.spec
        workspace = self._ready_workspace(turn, spec)
        self._runs += 1
        name = self._name_of(turn)
        self._show(name or "running")
        log.begin_run(name)
        script, env = self.station.prepare(spec.run), self.station.env | spec.env
        if (
            self.job.lost_devices
        ):  # before it is blamed for a second device, that one must be seen alive
            self.station.device.shell(":")
        exit = workspace.run(script, env, spec.timeout, log.stdout, log.stderr)
        output = log.end_run()
        self._fields["exit_code"] = None if exit.timed_out else exit.code
        bad_exit = self._why_bad(spec, exit, output.log)
        checks = [check for *_, check in checks_to_run(spec, bad_exit)]
        reads = [path for check in checks for path in check.reads()]
        if bad_exit is None:
            reads += [path for metric in spec.metrics.values() for path in metric.reads()]
        listed = spec.pull or reads or any(check.lists_files for check in checks)
        entries = workspace.entries() if listed else []  # which also notices a full disk
        if not listed and bad_exit is None and (checks or spec.metrics):
            self.station.require_room()
        if self._runs > 1:
            remove_tree(self._scratch)
        if reads:
            fetch.fetch(workspace, fetch.named_by(reads, entries), self._scratch)
        return _Run(turn, spec, workspace, exit, bad_exit, output, entries)

    def _name_of(self, turn: Turn) -> str:
        if turn.variant:
            return f"run {self._runs}, {turn.variant}{', warm-up' if turn.warmup else ''}"
        repeat = self.case.spec.repeat
        return f"run {self._runs} of {repeat}" if repeat > 1 else ""

    def _ready_workspace(self, turn: Turn, spec: Stage) -> Workspace:
        if workspace := self._workspaces.get(turn.variant):
            workspace.reset()
            return workspace
        pushes = pushes_of(spec, self._options.root)
        workspace = self._workspaces[turn.variant] = self.station.device.workspace(self.case.folder)
        if pushes:
            self._show("pushing")
            transfer = workspace.push(pushes)
            for key in ("sent_bytes", "cached_bytes"):
                self._fields[key] = self._fields.get(key, 0) + getattr(transfer, key)
        return workspace

    def _why_bad(self, spec: Stage, exit: Exit, log: Output) -> Cause | None:
        if exit.timed_out:
            return Cause(
                code="timeout",
                blame="model",
                message=f"timed out after {format_duration(spec.timeout)}.",
                remedy="If it is only slow, raise the stage's `timeout`.",
            )
        if exit.code in (*spec.ok_exit_codes, spec.skip_exit_code):
            return None
        tail = log.tail(_EXPLAINED_BYTES)
        cause = self.station.explain(exit, tail)
        if cause.blame == "lab":
            passing = cause.code == "disk-full"  # our cache may hold the space
            raise LabFault(cause.code, cause.message, cause.remedy, passing=passing)
        self._suspect_the_disk(tail)
        return cause

    def _suspect_the_disk(self, log_tail: str) -> None:
        """A disk can be full for a moment, and have room by the time that we ask."""
        codes = {attempt.code for attempt in self.job.attempts}
        cleared = "no-space" in codes and "disk-full" not in codes
        if not cleared and NO_SPACE.search(log_tail):
            raise LabFault(
                "no-space",
                "the command says that a disk was full, although `workdir` has room now.",
                "See what else writes to the device.",
            )

    def _judge(self, run: _Run) -> None:
        if not run.exit.timed_out and run.exit.code == run.spec.skip_exit_code:
            said = one_line(run.output.log.tail(1024).strip().rpartition("\n")[2], 200)
            reason = f"the command asked to be skipped, with exit code {run.exit.code}"
            self._fields |= {
                "status": "skipped",
                "message": reason + (f": {said}" if said else "."),
            }
            return
        first = "checks" not in self._fields and run.turn.variant != "base"
        context = CheckContext(
            root=self._options.root,
            folder=self._scratch,
            entries=run.entries,
            log=run.output.log,
            stdout=run.output.stdout,
            stderr=run.output.stderr,
            exit_code=run.exit.code,
            out=self._options.out,
            case_folder=self._folder,
        )
        if self._options.update_expected and run.turn.variant != "base":
            known_bad = bool(run.spec.expect_failure and run.spec.expect_failure.reason)
            context = replace(context, update_expected=first and not known_bad)
        judgement = judge(run.spec, self.case.source, context, run.bad_exit)
        if first or judgement.cause:
            self._fields["checks"] = judgement.checks
        if cause := judgement.cause:
            self._suspect_the_disk(run.output.log.tail(_EXPLAINED_BYTES))
            if name := self._name_of(run.turn):
                cause = cause.model_copy(update={"message": f"{name}: {cause.message}"})
            self._fields |= red_fields(cause) | {"place": judgement.place}
            return
        try:
            self._series.record(
                run.turn, context.log, context.stdout, self._scratch, run.exit.seconds
            )
        except CaseFault as fault:
            self._fields |= red_fields(fault.cause) | {"place": self.case.source.place("metrics")}

    def _gate_metrics(self) -> None:
        self._fields["metrics"] = metrics = self._series.results()
        missed = [f"{each.name}: {each.message}" for each in metrics if each.status == "failed"]
        if missed and self._fields["status"] == "passed":
            cause = Cause(code="metric", blame="model", message=missed[0], details=missed[1:])
            name = next((key for key in self.case.spec.metrics if missed[0].startswith(key)), "")
            self._fields |= red_fields(cause) | {"place": self.case.source.place("metrics", name)}

    def _leave_workspaces(self) -> None:
        for workspace in self._workspaces.values():
            with suppress(MlbenchError, OSError):
                if self._options.keep and not self.fault:
                    self._fields["shell"] = workspace.keep()
                else:
                    workspace.remove()

    def _excerpt(self) -> dict[str, Any]:
        log, room = Output(self._folder / LOG), self._options.excerpt_bytes
        if self._fields["status"] in ("passed", "skipped") and not self.cancelled:
            room = min(room, _GREEN_EXCERPT_BYTES)
        size, head = log.size, room // 4
        if size <= room:
            return {"log_head": log.head(size)}
        return {
            "log_head": log.head(head),
            "log_tail": log.tail(room - head),
            "log_omitted_bytes": size - room,
        }
