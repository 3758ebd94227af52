"""Reaching a device that does not answer yet, and the lab's command for bringing it back."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.secrets import masked, without_tokens
from mlbench.base.text import format_duration, one_line
from mlbench.devices.protocol import Device
from mlbench.devices.waiting import Notice, pause, stop_if
from mlbench.lab.leases.machine import MachinePlace, queue_on_machine
from mlbench.lab.slots import Slot, slots_of
from mlbench.results.device import Facts

_QUIET_S = 1.0
_SLOWEST_POLL_S = 1.0
_SHOWN_BYTES = 300


def connect(slot: Slot, device: Device, cancel: threading.Event, notice: Notice) -> Facts:
    """Keeps trying for `reconnect` seconds, and then turns to the recovery command."""
    spec = slot.spec
    try:
        return reach(device, spec.reconnect, cancel, notice)
    except LabFault as fault:
        if not fault.transient or not spec.recovery:
            raise
        complaint = fault.message
    deadline = time.monotonic() + spec.recovery_timeout
    problem, outcome = "", "It was left to another run to recover."
    queues = [each.queue for each in slots_of(slot.name, spec, slot.folder)]
    with ExitStack() as stack:
        # Of all the slots and runs that miss the device, one cuts its power and the rest wait.
        # A run that holds the device may still be reaching it, so we leave that to it.
        turn = MachinePlace(f"{spec.identity(slot.name)} recovery")
        stack.callback(turn.leave)
        if not turn.take() and not any(map(queue_on_machine, queues)):
            notice(f"{complaint} Running the recovery command.")
            env = {"MLBENCH_DEVICE": slot.name, "MLBENCH_SERIAL": getattr(spec, "serial", "") or ""}
            problem = run_recovery(spec.recovery, slot.folder, env, spec.recovery_timeout, cancel)
            outcome = f"The recovery command {problem or 'did not bring it back'}."
        try:
            return reach(device, 0 if problem else deadline - time.monotonic(), cancel, notice)
        except LabFault as last:
            message = f"{last.message} {outcome}"
            raise LabFault(last.code, message, last.remedy, transient=False) from None


def reach(device: Device, seconds: float, cancel: threading.Event, notice: Notice) -> Facts:
    """Tries at least once, and again for `seconds` while the fault is one that may pass."""
    started, told = time.monotonic(), False
    while True:
        stop_if(cancel)
        try:
            return device.connect()
        except LabFault as fault:
            waited = time.monotonic() - started
            if not fault.transient or waited >= seconds:
                raise
            if not told and waited >= _QUIET_S:
                told = True
                notice(f"{fault.message} Trying again for up to {format_duration(seconds)}.")
        pause(cancel, min(0.1 + waited / 4, _SLOWEST_POLL_S, seconds - waited))


def run_recovery(
    command: str, folder: Path, env: Mapping[str, str], timeout: float, cancel: threading.Event
) -> str:
    """What went wrong with the command, or "" if it succeeded."""
    deadline = time.monotonic() + timeout
    try:
        # A file and not a pipe, which a daemon that the command starts would hold open.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                ["/bin/sh", "-ec", command],
                cwd=folder,
                env=without_tokens({**os.environ, **env}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            code = _wait(process, deadline, cancel)
            output.seek(0)
            said = one_line(
                masked(output.read(1 << 16).decode(errors="replace")).strip()[-_SHOWN_BYTES:]
            )
    except OSError as error:
        return f"could not start: {error.strerror}"
    if code is None:
        return f"did not end within {format_duration(timeout)}"
    return f"exited with code {code}{f': {said}' if said else ''}" if code else ""


def _wait(process: subprocess.Popen[bytes], deadline: float, cancel: threading.Event) -> int | None:
    try:
        while process.poll() is None and time.monotonic() < deadline:
            pause(cancel, 0.05)
        return process.returncode
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
