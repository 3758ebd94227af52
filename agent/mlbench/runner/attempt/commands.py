"""The device's part of an attempt: push, run, fetch for the checks, and pull."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from threading import Event

from mlbench.base.cause import CaseFault, Cause, LabFault
from mlbench.base.errors import MlbenchError
from mlbench.base.output import Output
from mlbench.checks.check import CheckContext
from mlbench.checks.ending import ending
from mlbench.devices.protocol import Entry, Exit, Push, Workspace
from mlbench.devices.pushes import expand
from mlbench.lab.executables import with_abis_named
from mlbench.lab.station import Lease, Station
from mlbench.manifest.device_values import in_env, in_script
from mlbench.manifest.model import Stage
from mlbench.metrics.extract.reading import Run
from mlbench.metrics.series import Turn, Variant
from mlbench.monitors.monitor import MonitorContext
from mlbench.results.folder import FILES
from mlbench.runner.attempt import crashes, exits, fetch
from mlbench.runner.attempt.cache_use import CacheUse
from mlbench.runner.attempt.checking import FinishedRun, checks_to_run
from mlbench.runner.attempt.log import CaseLog
from mlbench.runner.attempt.monitoring import Monitoring, monitors_of
from mlbench.runner.attempt.recorder import Recorder
from mlbench.runner.job import RunOptions
from mlbench.runner.verdict.evidence import (
    Accepted,
    BadExit,
    Evidence,
    Exited,
    ProcessRun,
    SkipAsked,
)
from mlbench.runner.verdict.proof import spec_of


@dataclass
class Commands:
    earlier: Evidence
    """The case, and its attempts before this one."""
    station: Station
    lease: Lease
    options: RunOptions
    folder: Path
    recorder: Recorder
    stop: Event
    show: Callable[[str], None]
    cache: CacheUse
    fetched: list[Path] = field(default_factory=list)
    """The host folders with what the checks of each run read."""
    folders: dict[str | None, list[Push]] = field(default_factory=dict)
    """By variant, the checkout and the pushed folders, less what other stages made."""
    _workspaces: dict[str | None, Workspace] = field(default_factory=dict)
    _count: int = 0

    @property
    def _place(self) -> Station:
        """Where the work folder is and the command runs."""
        on_host = self.earlier.case.spec.run_on == "host" and self.station.kind != "host"
        return self.station.runner if on_host else self.station

    def run(self, turn: Turn, log: CaseLog) -> FinishedRun:
        station, spec = self.station, spec_of(self.earlier.case, turn.variant)
        workspace = self._ready_workspace(turn, spec)
        self._count += 1
        run = ProcessRun(self._count, self._name_of(turn), turn.variant)
        self.show(run.name or "running")
        log.begin_run(run.name)
        place, (script, env) = self._place, self._command(spec)
        if self.earlier.lost_devices:  # to be blamed for a second device, it must find it alive
            station.ping()
        monitoring = self._monitoring(run, spec, workspace)
        with monitoring.watching(monitors_of(spec, self.recorder.trace.health)):
            sinks = self.cache.sinks(log.stdout, log.stderr)
            exit = workspace.run(monitoring.wrapped(script), env, spec.timeout, *sinks)
            monitoring.exit, output = exit, log.end_run()
            self.recorder.note(Exited(run, None if exit.timed_out else exit.code))
            if place is not station:  # adb, for one, exits with 0 when it loses the device
                station.ping()
                station.require_room()
            ended = self._classify(run, spec, exit, output.log)
            if isinstance(ended, BadExit):  # at once, so that no later fault can erase it
                self.recorder.note(ended := self._examined(ended, spec, exit, output.log))
        scratch = self.folder / f".checked-{run.number}"
        entries, wanted = self._look_at_files(spec, ended, workspace)
        if not isinstance(ended, BadExit):
            self.lease.verify()
            self.recorder.note(ended)
        fault = self._fetch(workspace, wanted, scratch) if wanted is not None else None
        context = CheckContext(
            root=self.options.root,
            folder=scratch,
            entries=entries,
            log=output.log,
            stdout=output.stdout,
            stderr=output.stderr,
            exit_code=exit.code,
            out=self.options.out,
            case_folder=self.folder,
        )
        return FinishedRun(
            run, turn, spec, workspace, exit, ended, monitoring.observed, context, fault
        )

    def profile(self, variant: Variant | None, log: CaseLog, file: str | None, to: Path) -> Run:
        """Runs the command with no monitor and no check, and fetches `file`."""
        spec = spec_of(self.earlier.case, variant)
        workspace, name = self._ready_workspace(Turn(variant), spec), f"profiling {variant or ''}"
        self.show(name.strip())
        log.begin_run(name.strip())
        script, env = self._command(spec)
        env = env | {"MLBENCH_PROFILE": "1"}
        exit = workspace.run(script, env, spec.timeout, log.stdout, log.stderr)
        output = log.end_run()
        if exit.timed_out or exit.code not in spec.ok_exit_codes:
            how = "timed out" if exit.timed_out else ending(exit.code)
            raise CaseFault("exit", f"the command {how}.")
        if file:
            fetch.fetch(workspace, fetch.named_by([file], workspace.entries()), to)
        return Run(output.log, output.stdout, to, exit.seconds)

    def _command(self, spec: Stage) -> tuple[str, dict[str, str]]:
        place, values = self._place, self.station.values
        return place.prepare(in_script(spec.run, values)), place.env | in_env(spec.env, values)

    def pull(self, run: FinishedRun) -> None:
        if run.spec.pull:
            self.show("pulling")
            entries = fetch.named_by(run.spec.pull, run.context.entries)
            fetch.mark_intermediate(run.spec.artifact, entries, self.folder)
            fetch.keep(run.workspace, entries, self.folder / FILES, run.context.folder)

    def leave_workspaces(self) -> None:
        for workspace in self._workspaces.values():
            with suppress(MlbenchError, OSError):
                if self.options.keep and not self.recorder.fault:
                    self.recorder.trace = replace(self.recorder.trace, shell=workspace.keep())
                else:
                    workspace.remove()

    def _name_of(self, turn: Turn) -> str:
        if turn.variant:
            return f"run {self._count}, {turn.variant}{', warm-up' if turn.warmup else ''}"
        repeat = self.earlier.case.spec.repeat
        if self._count > repeat:  # one was set aside
            return f"run {self._count}"
        return f"run {self._count} of {repeat}" if repeat > 1 else ""

    def _ready_workspace(self, turn: Turn, spec: Stage) -> Workspace:
        if workspace := self._workspaces.get(turn.variant):
            workspace.reset()
            return workspace
        pushes = self.options.pushes_of(spec)
        if playback := self.cache.find(pushes):
            return self._workspaces.setdefault(turn.variant, playback)
        own = (push for push in pushes if not push.source.is_relative_to(self.options.out))
        self.folders[turn.variant] = [push for push in own if push.source.is_dir()]
        if spec.checkout:
            self.show("checking out")
            pushes.insert(0, Push(self.options.trees[spec.checkout].folder(), "."))
            self.folders[turn.variant].append(pushes[0])
        workspace = self._place.device.workspace(self.earlier.case.folder)
        self._workspaces[turn.variant] = workspace
        if pushes:
            self.show("pushing")
            transfer, trace = workspace.push(pushes), self.recorder.trace
            self.recorder.trace = replace(
                trace,
                sent_bytes=trace.sent_bytes + transfer.sent_bytes,
                cached_bytes=trace.cached_bytes + transfer.cached_bytes,
            )
        return workspace

    def _monitoring(self, run: ProcessRun, spec: Stage, workspace: Workspace) -> Monitoring:
        device, facts = self.station.device, self.station.facts
        assert facts is not None
        context = MonitorContext(device, facts, workspace, spec.run, self.folder, self.stop)
        can, settings = self.station.capabilities, self.station.spec
        context = replace(context, capabilities=can, settings=settings, show=self.show)
        return Monitoring(run, context, self.recorder.note)

    def _classify(
        self, run: ProcessRun, spec: Stage, exit: Exit, log: Output
    ) -> Accepted | BadExit | SkipAsked:
        if exits.is_allowed(spec, exit, log):
            skips = exit.code == spec.skip_exit_code
            return exits.skip_asked(run, exit, log) if skips else Accepted(run)
        if exit.timed_out:
            self._place.require_room()  # a program may wait for ever for a write
            self.lease.verify()
            return exits.timeout(run, spec)
        tail = log.tail(exits.EXPLAINED_BYTES)

        def explain() -> Cause:
            cause = self._place.explain(exit, tail)
            self.lease.verify()
            return cause

        cause = exits.ask_device(run, exit, explain, self.recorder.note)
        if cause.code == "wrong-abi" and (facts := self.station.facts):
            pushed = chain.from_iterable(expand(self.options.pushes_of(spec)))
            cause = with_abis_named(cause, pushed, facts.abis)
        bad = exits.bad_exit(run, spec, exit, cause, tail)
        exits.suspect_the_disk(self.earlier, log)
        exits.suspect_a_stall(self.earlier, exit)
        lost = exits.suspect_the_accelerator(self.earlier, log)
        return replace(bad, cause=lost) if lost else bad

    def _examined(self, bad: BadExit, spec: Stage, exit: Exit, log: Output) -> BadExit:
        if bad.cause.code not in crashes.DEATHS:
            return bad
        is_logged = bad.cause.code == "signal" and bad.cause.details
        report = self._place.crash_report(exit) if is_logged else ""
        tail = log.tail(exits.EXPLAINED_BYTES)
        cause, seen = crashes.examined(bad, spec, tail, report, self.options, self.folder)
        self.recorder.note(*seen)
        return replace(bad, cause=cause)

    def _look_at_files(
        self, spec: Stage, ended: Accepted | BadExit | SkipAsked, workspace: Workspace
    ) -> tuple[list[Entry], list[Entry] | None]:
        """All that the work folder holds, and what of it is read, if anything is."""
        checks = [listed.check for listed in checks_to_run(spec, ended)]
        reads = [path for check in checks for path in check.reads()]
        accepted = isinstance(ended, Accepted)
        if accepted:
            reads += [path for metric in spec.metrics.values() for path in metric.reads()]
        listed = spec.pull or reads or any(check.lists_files for check in checks)
        entries = workspace.entries() if listed else []  # which also notices a full disk
        if not listed and accepted and (checks or spec.metrics):
            self._place.require_room()
        return entries, fetch.named_by(reads, entries) if reads else None

    def _fetch(self, workspace: Workspace, entries: list[Entry], to: Path) -> LabFault | None:
        self.fetched.append(to)
        try:
            fetch.fetch(workspace, entries, to)
            self.lease.verify()
        except LabFault as fault:
            return fault
        return None
