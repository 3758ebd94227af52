"""Speaks to the Actions runner: workflow commands, step outputs and the step summary."""

import os
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlbench.base.secrets import masked
from mlbench.base.text import one_line, printable

_MESSAGE_WIDTH = 4096
_SUMMARY_BYTES = 1 << 20  # the runner drops a larger summary whole
# One for all groups: the runner takes each fence for a secret, and searches every line for it.
_FENCE = secrets.token_hex(16)
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def inert(text: str) -> str:
    """The runner and the log viewer obey `##[` anywhere in a line."""
    return printable(masked(text)).replace("##[", "## [")


def command(name: str, message: str = "", **properties: object) -> str:
    pairs = (f"{key}={inert(str(value)).translate(_PROPERTY)}" for key, value in properties.items())
    head = f"{name} {','.join(pairs)}".rstrip()
    return f"::{head}::{inert(message)[:_MESSAGE_WIDTH].translate(_DATA)}\n"


def group(title: str, text: str) -> str:
    """A folded part of the log, in which nothing is a command.

    The margin keeps lines from problem matchers, which a fence does not stop.
    """
    lines = "".join(f"| {line}\n" for line in inert(text).splitlines())
    body = f"::stop-commands::{_FENCE}\n{lines}::{_FENCE}::\n" if lines else ""
    return command("group", one_line(masked(title))) + body + command("endgroup")


def emit(text: str) -> None:
    """One write, so that no other thread's line lands inside a group."""
    with suppress(OSError):
        sys.stdout.write(text)
        sys.stdout.flush()


def warn(message: str) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        emit(command("warning", message, title="mlbench"))
    else:
        print(f"warning: {inert(message)}", file=sys.stderr)


def set_outputs(outputs: Mapping[str, str]) -> None:
    end = secrets.token_hex(16)
    entries = (
        f"{name}<<{end}\n{value}\n{end}\n" if "\n" in value else f"{name}={value}\n"
        for name, value in outputs.items()
    )
    _append("GITHUB_OUTPUT", "".join(entries))


def summary_room() -> int:
    """The bytes that the step summary can still take. A host stage may have added to it."""
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
    return _SUMMARY_BYTES - (path.stat().st_size if path.is_file() else 0) - 1024


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", masked(markdown))


def _append(variable: str, text: str) -> None:
    """Starts a new line, whatever a host stage left in the file. `act` refuses an empty one."""
    if path := os.environ.get(variable):
        with open(path, "a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            start = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(start + text.encode("utf-8", "backslashreplace"))
