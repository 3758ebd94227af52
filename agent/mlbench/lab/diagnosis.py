"""Why a command ended badly.

A command can print anything, so its words alone never blame the lab: the device is asked,
unless the script has given up on it with the exit code of `lacking`.
"""

import math
import posixpath
import re
import signal

from mlbench.base import limits
from mlbench.base.cause import Cause
from mlbench.base.shell import quote
from mlbench.base.text import format_size, one_line
from mlbench.devices.posix import android, probe
from mlbench.devices.protocol import Device, Exit
from mlbench.lab import known_errors
from mlbench.lab.prerequisites import lack

_FULL_BYTES = 128 * limits.KIB
_MOST_CRASH_LINES = 40
_SLACK_S = 2  # between the command's end and our questions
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
_CRASH_REMEDY = "Run the case again with --keep, and debug it in its folder on the device."
# Running out of inodes or of quota does not show in `df`.
_TRY_WRITING = '{ echo x >"$workdir/.probe.$$"; } 2>&1; rm -f "$workdir/.probe.$$"'
_MOUNTS = 'cd "$workdir" && pwd -P && cat /proc/mounts'
_OUT_OF_MEMORY = "cat /proc/uptime; dmesg | grep -i 'killed process' | tail -n 5"


def explain(device: Device, exit: Exit, log_tail: str, script: str, *, local: bool) -> Cause:
    """`script` tells the command's crash from others. `local` devices number signals as we do."""
    if cause := lack(exit.code, log_tail):
        return cause
    known, subject = known_errors.recognise(exit.code, log_tail) or (None, "")
    killer = _signal_name(exit.code - 128, local=local)
    questions = {"space": probe.FREE_SPACE, "write": _TRY_WRITING}
    if any(map(_REFUSED_TO_RUN.search, known_errors.last_lines(log_tail))):
        questions["mounts"] = _MOUNTS
    if known and known.code == "text-file-busy":
        questions["writers"] = _writers_of(subject, device.workdir)
    if killer == "SIGKILL":
        questions["kernel"] = _OUT_OF_MEMORY
    elif killer and not local:
        since = f"$(($(date +%s) - {math.ceil(exit.seconds) + _SLACK_S})).000"
        questions["crashes"] = f'logcat -b crash -d -v threadtime -T "{since}" | tail -n 2000'
    answers = probe.ask(device, questions)

    refused = bool(known_errors.NO_SPACE.search(answers["write"]))
    full = full_disk(probe.read_free_bytes(answers["space"]), device.workdir, refused=refused)
    if cause := full or _noexec(answers.get("mounts", "")):
        return cause
    if known and answers.get("writers", "").strip():
        remedy = "A process outside the case has it open for writing. End that process."
        return known.model_copy(update={"blame": "lab", "remedy": remedy})
    if cause := known or _killed_for_memory(answers.get("kernel", ""), exit):
        return cause
    if killer:
        return Cause(
            code="signal",
            blame="model",
            message=f"the command was killed by {killer} (exit code {exit.code}).",
            remedy=_SIGNAL_REMEDIES.get(killer, _CRASH_REMEDY),
            details=_crash_lines(answers.get("crashes", ""), killer, script),
        )
    return Cause(code="exit", blame="model", message=f"the command exited with code {exit.code}.")


def _signal_name(number: int, *, local: bool) -> str:
    if number not in _LINUX_SIGNALS:
        return ""
    return signal.Signals(number).name if local else f"SIG{_LINUX_SIGNALS[number]}"


def _writers_of(program: str, workdir: str) -> str:
    """Lists descriptors that write to the program. The case's own processes are gone by now."""
    listing = "ls -l /proc/[0-9]*/fd | grep '^l.w'"
    if program.startswith("/"):
        return f"{listing} | grep -F -- {quote(f'-> {program}')}"
    name = quote(f"/{posixpath.basename(program)}")
    return f"{listing} | grep -F -- {quote(f'-> {workdir}/')} | grep -F -- {name}"


def full_disk(free: int | None, workdir: str, *, refused: bool = False) -> Cause | None:
    if not refused and (free is None or free >= _FULL_BYTES):
        return None
    room = "no new file fits" if refused else f"{format_size(free or 0)} of space is left"
    return Cause(
        code="disk-full",
        blame="lab",
        message=f"the device's disk is full: {room} in {one_line(workdir)}.",
        remedy="Free some space on it, or set `workdir` to a larger file system.",
    )


def _noexec(answer: str) -> Cause | None:
    folder, *table = answer.split("\n")
    flags = {}
    for fields in (line.split() for line in table):
        if len(fields) >= 4:
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[1])
            if f"{folder}/".startswith(point.rstrip("/") + "/"):
                flags[point] = fields[3].split(",")
    if not flags or "noexec" not in flags[point := max(flags, key=len)]:
        return None
    return Cause(
        code="noexec",
        blame="lab",
        message=f"the device runs no program from {one_line(point)}, which is mounted noexec.",
        remedy="Set `workdir` in the lab file to a folder that allows programs, or remount it.",
    )


def _killed_for_memory(answer: str, exit: Exit) -> Cause | None:
    uptime = re.match(r"\d+\.\d+", answer)
    if not uptime:
        return None
    started = float(uptime[0]) - exit.seconds - _SLACK_S
    kills = re.findall(r"(?m)^(?:<\d+>)?\[ *(\d+\.\d+)\] *(.*)", answer)
    recent = [one_line(line, 300) for moment, line in kills if float(moment) >= started]
    if not recent:
        return None
    return Cause(
        code="out-of-memory",
        blame="model",
        message="the device ran out of memory, and killed the command with SIGKILL.",
        remedy="Use a smaller model or batch, or a device with more memory.",
        details=recent,
    )


def _crash_lines(logcat: str, killer: str, script: str) -> list[str]:
    crashes = [crash for crash in android.read_crashes(logcat) if crash.signal == killer]
    words = set(re.findall(r"[\w.+-]+", script))
    ours = [crash for crash in crashes if posixpath.basename(crash.program) in words]
    if not crashes:
        return []
    lines = [one_line(line, 300) for line in (ours or crashes)[-1].lines[:_MOST_CRASH_LINES]]
    doubt = "logcat has this crash from the same time, in a program that `run` does not name:"
    return lines if ours else [doubt, *lines]
