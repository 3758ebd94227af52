"""Why a command ended badly.

A command can print anything, so its words alone never blame the lab: the device is asked,
unless the script has given up on it with the exit code of `prerequisites`.
"""

import math
import re
import signal

from mlbench.base import limits
from mlbench.base.cause import Cause
from mlbench.base.text import format_size, one_line
from mlbench.devices.capabilities import Capabilities, Inquiry, StorageState
from mlbench.devices.protocol import Exit
from mlbench.lab import known_errors
from mlbench.lab.prerequisites import lack

_FULL_BYTES = 128 * limits.KIB
_REFUSED_TO_RUN = re.compile("Permission denied|failed to map segment|couldn't map|not permitted")
_LINUX_SIGNALS = dict(
    enumerate(
        "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT "  # noqa: SIM905
        "STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS".split(),
        start=1,
    )
)
_SIGNAL_REMEDIES = {
    "SIGILL": "The program uses an instruction that this CPU lacks. Check its -march flags.",
    "SIGKILL": "Unless something killed it on purpose, the device ran out of memory.",
    "SIGABRT": "The program gave up by itself. The end of its log should say why.",
}
# By each limit's name: the signal or words that it gives, and the value from which it is usual.
_LIMITS = {
    "open files": ("Too many open files", 1024),
    "processes": (
        "fork.*Resource temporarily unavailable|[Cc]an(?:'|no)t (?:fork|start new)",
        1024,
    ),
    "file size": ("SIGXFSZ|File too large|File size limit exceeded", math.inf),
    "cpu time": ("SIGXCPU|SIGKILL", math.inf),
    "address space": ("bad_alloc|MemoryError|[Cc]annot allocate|memory exhausted", math.inf),
}
_CRASH_REMEDY = "Run the case again with --keep, and debug it in its folder on the device."


def explain(
    can: Capabilities, workdir: str, exit: Exit, log_tail: str, script: str, *, local: bool
) -> Cause:
    """`script` tells the command's crash from others. `local` devices number signals as we do."""
    if cause := lack(exit.code, log_tail) or storage_fault(can.storage(), workdir):
        return cause
    known, subject = known_errors.recognise(exit.code, log_tail) or (None, "")
    killer = signal_name(exit.code - 128, local=local)
    signs = "\n".join([*known_errors.last_lines(log_tail), killer])
    limit = next((name for name, (sign, _) in _LIMITS.items() if re.search(sign, signs)), "")
    inquiry = Inquiry(
        exit,
        script,
        killer,
        refused_to_run=bool(_REFUSED_TO_RUN.search(signs)),
        busy_program=subject if known and known.code == "text-file-busy" else "",
        storage_in_doubt=killer == "SIGBUS" or bool(known_errors.BAD_STORAGE.search(signs)),
        limit=limit,
    )
    found = can.diagnose(inquiry)
    for error in filter(known_errors.BAD_STORAGE.search, found.read_errors):
        return _bad_storage(f"cannot read its files: {error}")
    if limit and found.limit is not None and found.limit < _LIMITS[limit][1]:
        return Cause(
            code="device-limit",
            blame="lab",
            message=f'the command met the limit on "{limit}", which is {found.limit} there.',
            remedy="Raise it for the device's user, or for the runner's service: see `ulimit -a`.",
        )
    if mount := one_line(found.noexec_mount):
        return Cause(
            code="noexec",
            blame="lab",
            message=f"the device runs no program from {mount}, which is mounted noexec.",
            remedy="Set `workdir` in the lab file to a folder that allows programs, or remount it.",
        )
    if known and found.has_writer:
        remedy = "A process outside the case has it open for writing. End that process."
        return known.model_copy(update={"blame": "lab", "remedy": remedy})
    if known:
        return known
    if found.memory_kills:
        return Cause(
            code="out-of-memory",
            blame="model",
            message="the device ran out of memory, and killed the command with SIGKILL.",
            remedy="Use a smaller model or batch, or a device with more memory.",
            details=list(found.memory_kills),
        )
    if killer:
        return Cause(
            code="signal",
            blame="model",
            message=f"the command was killed by {killer} (exit code {exit.code}).",
            remedy=_SIGNAL_REMEDIES.get(killer, _CRASH_REMEDY),
            details=list(found.crash_lines),
        )
    return Cause(code="exit", blame="model", message=f"the command exited with code {exit.code}.")


def signal_name(number: int, *, local: bool) -> str:
    if number not in _LINUX_SIGNALS:
        return ""
    return signal.Signals(number).name if local else f"SIG{_LINUX_SIGNALS[number]}"


def storage_fault(state: StorageState, workdir: str) -> Cause | None:
    refused = known_errors.NO_SPACE.search(state.write_error)
    if not refused and (state.free_bytes is None or state.free_bytes >= _FULL_BYTES):
        broken = known_errors.BAD_STORAGE.search(state.write_error)
        return _bad_storage(f"cannot write to {workdir}: {state.write_error}") if broken else None
    room = (
        "no new file fits" if refused else f"{format_size(state.free_bytes or 0)} of space is left"
    )
    return Cause(
        code="disk-full",
        blame="lab",
        message=f"the device's disk is full: {room} in {one_line(workdir)}.",
        remedy="Free some space on it, or set `workdir` to a larger file system.",
    )


def _bad_storage(problem: str) -> Cause:
    return Cause(
        code="storage",
        blame="lab",
        message=f"the device {one_line(problem, 300)}.",
        remedy="Check its file system and its flash or card, or set `workdir` to another.",
    )
