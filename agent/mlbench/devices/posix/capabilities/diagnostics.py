"""Asks a device about a command that ended badly."""

import math
import posixpath
import re

from mlbench.base.text import one_line
from mlbench.devices.capabilities import Findings, Inquiry
from mlbench.devices.posix.capabilities import android, probe
from mlbench.devices.protocol import Device

_MOST_CRASH_LINES = 40
_SLACK_S = 2  # between the command's end and our questions


def diagnose(device: Device, inquiry: Inquiry) -> Findings:
    wanted = {
        "mounts": inquiry.refused_to_run,
        "writers": inquiry.busy_program,
        "kernel": inquiry.signal == "SIGKILL",
        "crashes": inquiry.signal not in ("", "SIGKILL"),
        "read": inquiry.storage_in_doubt,
        "limits": inquiry.limit,
    }
    if not (questions := [question for question, needed in wanted.items() if needed]):
        return Findings()
    seconds = inquiry.exit.seconds + _SLACK_S
    answers = probe.ask(
        device, *questions, program=inquiry.busy_program, seconds=math.ceil(seconds)
    )
    limit = re.search(rf"(?m)^Max {inquiry.limit} +(\d+)", answers["limits"])
    return Findings(
        read_errors=answers["read"].splitlines(),
        limit=int(limit[1]) if limit else None,
        noexec_mount=_noexec_mount(answers["mounts"]),
        has_writer=bool(answers["writers"].strip()),
        memory_kills=_recent_kills(answers["kernel"], seconds),
        crash_lines=_crash_lines(answers["crashes"], inquiry),
    )


def _noexec_mount(answer: str) -> str:
    folder, *table = answer.split("\n")
    flags = {}
    for fields in (line.split() for line in table):
        if len(fields) >= 4:
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[1])
            if f"{folder}/".startswith(point.rstrip("/") + "/"):
                flags[point] = fields[3].split(",")
    nearest = max(flags, key=len, default="")
    return nearest if "noexec" in flags.get(nearest, ()) else ""


def _recent_kills(answer: str, seconds: float) -> list[str]:
    uptime = re.match(r"\d+\.\d+", answer)
    started = float(uptime[0]) - seconds if uptime else math.inf
    kills = re.findall(r"(?m)^(?:<\d+>)?\[ *(\d+\.\d+)\] *(.*)", answer)
    return [one_line(line, 300) for moment, line in kills if float(moment) >= started]


def crash_report(device: Device, inquiry: Inquiry) -> str:
    """The tombstone if it can be read, which has every thread, or else what logcat holds."""
    logcat = probe.ask(device, "crashes", seconds=math.ceil(inquiry.exit.seconds + 2 * _SLACK_S))
    crash, _ = _likeliest_crash(logcat["crashes"], inquiry)
    if crash is None:
        return ""
    tombstone = probe.ask(device, "tombstone", process=crash.pid)["tombstone"]
    return tombstone if f">>> {crash.program} <<<" in tombstone else crash.report


def _likeliest_crash(logcat: str, inquiry: Inquiry) -> tuple[android.Crash | None, bool]:
    """With whether the script names its program."""
    crashes = [crash for crash in android.read_crashes(logcat) if crash.signal == inquiry.signal]
    words = set(re.findall(r"[\w.+-]+", inquiry.script))
    ours = [crash for crash in crashes if posixpath.basename(crash.program) in words]
    return (ours or crashes)[-1] if crashes else None, bool(ours)


def _crash_lines(logcat: str, inquiry: Inquiry) -> list[str]:
    crash, is_ours = _likeliest_crash(logcat, inquiry)
    if crash is None:
        return []
    lines = [one_line(line, 300) for line in crash.lines[:_MOST_CRASH_LINES]]
    doubt = "logcat has this crash from the same time, in a program that `run` does not name:"
    return lines if is_ours else [doubt, *lines]
