"""Takes a small file along the whole path of a case, and notes where that breaks."""

import secrets
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlbench.base.cause import Cause, LabFault
from mlbench.devices.protocol import Push, Workspace
from mlbench.lab.health import health_problem
from mlbench.lab.station import Station

_TIMEOUT_S = 30


@dataclass
class Examination:
    name: str
    passed: list[str] = field(default_factory=list)
    step: str = ""
    """The last step that was tried."""
    problem: Cause | None = None
    holder: str | None = None
    """The run whose lease kept us from the remaining steps."""

    def begin(self, step: str) -> None:
        if self.step:
            self.passed.append(self.step)
        self.step = step


def examine(station: Station) -> Examination:
    report = Examination(station.title)
    try:
        with ExitStack() as stack:
            _walk(station, report, stack)
    except LabFault as fault:
        report.problem = fault.cause
    return report


def _walk(station: Station, report: Examination, stack: ExitStack) -> None:
    report.begin("connect")
    station.connect_once()
    report.begin("lease")
    lease = station.lease(threading.Event(), lambda _: None, wanted=lambda: False)
    if lease is None:
        report.holder = station.holder() or "another run"
        return
    stack.callback(lease.release)
    report.begin("health")
    if unfit := health_problem(station.readings(), station.spec):
        raise unfit.fault()
    stack.callback(station.setup.close)
    for _, failure in station.setup.pay_debts(await_boot=lambda: None):
        if failure:
            raise failure

    report.begin("push")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    sent = secrets.token_bytes(1024)
    (folder / "sent").write_bytes(sent)
    (folder / "program").write_text(program := station.capabilities.copy_program)
    (folder / "program").chmod(0o755)
    workspace = station.device.workspace("doctor")
    stack.callback(_remove, workspace)
    workspace.push([Push(folder / name, name) for name in ("sent", "program")])

    if program:
        report.begin("execute")
        if problem := _execute(station, workspace):
            report.problem = problem
            return

    report.begin("pull")
    back = folder / "pulled" / ("returned" if program else "sent")
    back.parent.mkdir()
    workspace.pull([entry for entry in workspace.entries() if entry.path == back.name], back.parent)
    if not back.is_file() or back.read_bytes() != sent:
        raise LabFault(
            "corrupt-transfer",
            "a file did not come back from the device as it was sent.",
            "Try another cable or port, and check the device's storage.",
        )
    report.begin("")


def _execute(station: Station, workspace: Workspace) -> Cause | None:
    log = bytearray()
    exit = workspace.run(
        station.prepare("./program"), station.env, _TIMEOUT_S, log.extend, log.extend
    )
    if not exit.code and not exit.timed_out:
        return None
    said = log.decode(errors="replace")
    cause = station.explain(exit, said)
    details = cause.details or said.splitlines()[-5:]
    return cause.model_copy(update={"blame": "lab", "details": details})


def _remove(workspace: Workspace) -> None:
    with suppress(LabFault):  # the step that failed says more, and the next run sweeps
        workspace.remove()
