"""Asks a device several questions in one round trip."""

import re
from collections.abc import Mapping

from mlbench.base.shell import quote
from mlbench.devices.protocol import Device

_HEADING = "--mlbench--"


def ask(device: Device, questions: Mapping[str, str]) -> dict[str, str]:
    """What each script prints, with `$workdir` set. One that the device cannot run gives ""."""
    parts = [f"echo; echo {_HEADING}{name}; {script}" for name, script in questions.items()]
    script = "\n".join(
        [f"workdir={quote(device.workdir)}", "{", *parts, "} 2>/dev/null </dev/null"]
    )
    text = device.shell(script).stdout.decode(errors="replace").replace("\r\n", "\n")
    _, *pieces = re.split(rf"\n{_HEADING}(\w+)\n", text)
    return dict.fromkeys(questions, "") | dict(zip(pieces[::2], pieces[1::2], strict=True))


FREE_SPACE = 'df -Pk "$workdir" || df -k "$workdir"'


def read_free_bytes(df: str) -> int | None:
    found = re.search(r"\s(\d+)\s+\d+\s+(-?\d+)\s+\d+%", df)
    # A file system that has no size, such as ramfs, reports no free space either.
    return max(int(found[2]), 0) * 1024 if found and int(found[1]) else None
