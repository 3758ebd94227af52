"""Does each kind of fault to a running trial, and undoes it."""

import resource
import shutil
import signal
import subprocess
from contextlib import suppress

from tests.campaign import scenario as faults
from tests.campaign.workload import SICKNESS

_SIGNALS = {
    faults.AGENT_KILLED: (signal.SIGKILL, signal.SIGKILL),
    faults.AGENT_CANCELLED: (signal.SIGINT, signal.SIGTERM),
}


def inject(fault, lab, victims, agent, runner_disk):
    """Gives what undoes it."""
    if fault.kind in _SIGNALS:
        agent.signal(_SIGNALS[fault.kind][fault.harsh])
        return None
    if fault.kind == faults.DOWNLOAD_FAILS:
        return None  # the server was told before the run began
    if fault.kind == faults.ADB_RESTARTED:
        return lab.restart_adb_server()
    if fault.kind == faults.AGENT_PAUSED:
        agent.signal(signal.SIGSTOP)
        return lambda: agent.signal(signal.SIGCONT)
    if fault.kind == faults.RUNNER_LIMITED:
        _limit_descriptors(agent, 3 if fault.harsh else 24)
        return lambda: _limit_descriptors(agent, 1024)
    if fault.kind == faults.RUNNER_DISK_FULL:
        while not _resize(
            runner_disk, shutil.disk_usage(runner_disk).used + 50_000 * (not fault.harsh)
        ):
            pass  # it was written to meanwhile
        return lambda: _resize(runner_disk, "1g")
    *steps, undo = _on_devices(lab, fault.harsh)[fault.kind]
    for step in steps:
        for name in victims:
            step(name)
    return undo and (lambda: [undo(name) for name in victims])


def _on_devices(lab, harsh):
    """The steps of each fault, and last what undoes it."""
    return {
        # Frozen first, so that two victims die at one moment, as on one hub.
        faults.DAEMON_KILLED: [lab.freeze, lab.power_off if harsh else lab.stop, lab.start],
        faults.DAEMON_FROZEN: [lab.freeze, lab.thaw],
        faults.DEVICE_STALLED: [lab.stall, lab.resume],
        faults.LINK_CUT: [lab.cut, lab.mend],
        faults.LINK_SLOW: [
            lambda name: lab.slow_down(name, 20_000 if harsh else 200_000),
            lab.speed_up,
        ],
        faults.DISK_FULL: [lambda name: lab.fill(name, 0 if harsh else 300_000), lab.unfill],
        faults.READ_ONLY: [lab.make_read_only, lab.unfill],
        faults.NO_INODES: [lambda name: lab.use_up_inodes(name, 0 if harsh else 3), lab.unfill],
        faults.PHONE_SICK: [lambda name: lab.put(name, SICKNESS, "its GPU hangs"), None],
        faults.CACHE_CORRUPTED: [lab.corrupt_cache, None],
    }


def _limit_descriptors(agent, most):
    with suppress(ProcessLookupError):
        highest = resource.prlimit(agent.pid, resource.RLIMIT_NOFILE)[1]
        resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, (most, highest))


def _resize(disk, size):
    command = ["mount", "-o", f"remount,size={size}", disk]
    return subprocess.run(command, capture_output=True).returncode == 0
