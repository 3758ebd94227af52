"""The one place where text goes to the console."""

import os
import re
import sys
import unicodedata

from mlbench.reports.wording import safe_line

COLOURS = {
    "failed": "1;31",
    "error": "1;35",
    "flaky": "33",
    "expected": "33",
    "warning": "33",
    "passed": "32",
    "skipped": "2",
    "dim": "2",
    "bold": "1",
}
_COMMAND_AT_START = re.compile(r"^(\s*):(?=:)")


def inert(text: str, width: int = 2000) -> str:
    """One line that neither a terminal nor GitHub's runner takes for a command."""
    return _COMMAND_AT_START.sub(r"\1: ", safe_line(text, width)).replace("##[", "## [")


def is_terminal() -> bool:
    """A workflow's step can have a terminal too, as under `docker run -t`, but it feeds a log."""
    if os.environ.get("GITHUB_ACTIONS") == "true" or os.environ.get("TERM") == "dumb":
        return False
    return sys.stdout is not None and sys.stdout.isatty()


def painted(text: str, colour: str) -> str:
    if os.environ.get("NO_COLOR") or not (is_terminal() or os.environ.get("FORCE_COLOR")):
        return text
    return f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


def fitted(text: str, width: int) -> str:
    """Exactly `width` cells. It loses its middle, as ids differ at both ends."""
    keep = width - 1
    shown = text
    while cell_width(shown) > width and keep >= 0:
        shown = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
        keep -= 1
    return shown + " " * (width - cell_width(shown))


def say(text: str) -> None:
    """A reader that has gone away, as after `| head`, must not stop the run or its reports."""
    try:
        print(text, flush=True)
    except OSError:
        silence()


def silence() -> None:
    """Sends the rest to nowhere, so that Python's last flush does not change the exit code."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.close(nowhere)
