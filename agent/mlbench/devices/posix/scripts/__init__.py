"""The scripts that are sent to a device's shell."""

import re
from functools import cache
from importlib.resources import files

from mlbench.base.shell import quote


@cache
def _text(name: str) -> str:
    text = files(__package__).joinpath(f"{name}.sh").read_text(encoding="utf-8")
    return re.sub(r"(?m)^\s*(#.*\n)*\s*", "", text).strip()  # bash reads a byte at a time


def script(name: str, **variables: object) -> str:
    """The text of NAME.sh, with these variables set."""
    settings = " ".join(f"{key}={quote(str(value))}" for key, value in variables.items())
    return f"{settings}\n{_text(name)}\n"
