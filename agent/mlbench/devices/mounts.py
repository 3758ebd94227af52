"""The kind of file system that a host file is on."""

import contextlib
import os
from functools import cache
from pathlib import Path


@cache
def file_system(device: int) -> str:
    """Such as `ext4`, for a file's `st_dev`. Empty where that is not known, as on macOS."""
    number = f"{os.major(device)}:{os.minor(device)}"
    with contextlib.suppress(OSError):
        for mount in Path("/proc/self/mountinfo").read_text(errors="replace").split("\n"):
            if mount.split(" ")[2:3] == [number]:
                return mount.partition(" - ")[2].split(" ")[0]
    return ""
