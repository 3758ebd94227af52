"""Reads what Android's `dumpsys` and `logcat` print."""

import re
from dataclasses import dataclass, field

_SENSOR = re.compile(r"Temperature\{mValue=(-?\d+\.?\d*), mType=(-?\d+), mName=([^,}]*)")
_NOT_DEGREES = ("6", "7", "8")  # these types give a battery's volts, amperes and percentage
_LOG_LINE = re.compile(r"^\S+ \S+ +(\d+) +\d+ [A-Z] (libc|DEBUG) *: ?(.*?)\r?$", re.MULTILINE)
_CRASH_FACTS = {
    "pid": re.compile(r"(?:^pid: |^Fatal signal .*, pid )(\d+)"),
    "signal": re.compile(r"signal \d+ \((SIG\w+)\)"),
    "abi": re.compile(r"^ABI: '(\w+)'"),
    "program": re.compile(r">>> (.*) <<<"),
}
_TELLING = re.compile(r"Fatal signal|pid: |signal \d|Abort message|Cause: |backtrace:|\s*#\d+ pc")


@dataclass(frozen=True)
class Battery:
    percent: int | None = None
    temperature_c: float | None = None
    powered: bool = False


@dataclass(frozen=True)
class Thermal:
    status: int | None = None
    sensors: dict[str, float] = field(default_factory=dict)
    """Current readings by name. An absent sensor reads 0 or less."""
    hottest_c: float | None = None


@dataclass(frozen=True)
class Crash:
    lines: list[str]
    """What a reader needs: no registers and no memory map."""
    pid: int | None
    signal: str
    abi: str
    program: str
    report: str = ""
    """All of its lines."""


def hottest(readings: list[float]) -> float | None:
    """Passes over what absent and broken sensors report."""
    return max((degrees for degrees in readings if 0 < degrees < 150), default=None)


def read_battery(text: str) -> Battery:
    def number(key: str) -> int | None:
        found = re.search(rf"^ *{key}: (-?\d{{1,9}})\s*$", text, re.MULTILINE)
        return int(found[1]) if found else None

    if "present: false" in text:
        return Battery()
    level, tenths = number("level"), number("temperature")
    return Battery(
        percent=None if level is None or level < 0 else level * 100 // (number("scale") or 100),
        temperature_c=None if tenths is None else tenths / 10,
        powered="powered: true" in text,
    )


def read_thermal(text: str) -> Thermal:
    status = re.search(r"Thermal Status: (\d)", text)
    # The cached readings before this heading can be hours old.
    sensors = _SENSOR.findall(text.partition("Current temperatures from HAL:")[2])
    return Thermal(
        status=int(status[1]) if status else None,
        sensors={name: float(value) for value, _, name in sensors},
        hottest_c=hottest([float(value) for value, kind, _ in sensors if kind not in _NOT_DEGREES]),
    )


def read_crashes(text: str) -> list[Crash]:
    """The native crashes in a log of the `threadtime` format, oldest first."""
    reports: list[list[str]] = []
    open_reports: dict[str, list[str]] = {}  # by the pid that writes them, since they interleave
    for writer, tag, message in _LOG_LINE.findall(text):
        if tag == "libc" and not message.startswith("Fatal signal"):
            continue
        if tag == "libc" or writer not in open_reports or message.startswith("*** ***"):
            reports.append([])
            open_reports[writer] = reports[-1]
        open_reports[writer].append(message)
    # The dump of a process comes after libc's one line on it, and takes its place.
    return list({crash.pid: crash for crash in map(_crash, reports) if crash.signal}.values())


def _crash(lines: list[str]) -> Crash:
    facts = {
        name: next((found[1] for line in lines if (found := pattern.search(line))), "")
        for name, pattern in _CRASH_FACTS.items()
    }
    pid = facts.pop("pid")
    telling = [line.rstrip() for line in lines if _TELLING.match(line)]
    return Crash(telling, int(pid) if pid else None, **facts, report="\n".join(lines) + "\n")
