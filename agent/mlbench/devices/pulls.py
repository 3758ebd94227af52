"""Where and how much a pull may write on the host."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mlbench.base import limits
from mlbench.base.cause import CaseFault, LabFault
from mlbench.base.text import format_size, one_line
from mlbench.devices.protocol import Entry


def is_inside(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))


def prepare(entries: Sequence[Entry], destination: Path) -> list[Entry]:
    """Makes the folders that the entries need, and gives those that are files."""
    for entry in entries:
        if not is_inside(entry.path):
            raise CaseFault("pull", f'"{one_line(entry.path)}" lies outside the work folder.')
    files = [entry for entry in entries if entry.kind == "file"]
    if (total := sum(file.size for file in files)) > limits.PULL_BYTES:
        raise CaseFault(
            "pull-limit",
            f"the files to pull come to {format_size(total)}, "
            f"past the limit of {format_size(limits.PULL_BYTES)}.",
            "Narrow `pull` and the paths of the checks, or split the case.",
        )
    folders = {entry.path for entry in entries if entry.kind == "dir"}
    for folder in folders | {os.path.dirname(file.path) for file in files}:
        (destination / folder).mkdir(parents=True, exist_ok=True)
    return files


def create(path: str, mode: int) -> BinaryIO:
    """A new file that its owner can read. It never follows a link, and never sets a user id."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(path, flags, 0o600)
    except FileExistsError:
        os.unlink(path)
        descriptor = os.open(path, flags, 0o600)
    os.fchmod(descriptor, mode & 0o777 | 0o400)
    return os.fdopen(descriptor, "wb")


@contextmanager
def storable_names() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EILSEQ):
            raise
        message = f"the runner cannot store a file named {one_line(str(error.filename), 200)}."
        raise CaseFault("pull", message, "Give the file a plainer name.") from None


@contextmanager
def writing_on_host(folder: Path) -> Iterator[None]:
    """Blames the lab when the host cannot store a file."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message = f"the runner has no space left for {folder}."
            raise LabFault("disk-full", message, "Free some space on the runner.") from None
        raise LabFault(
            "workdir",
            f"the runner cannot use {error.filename or folder}: {error.strerror}.",
            "Check the folder's owner and mode, and the runner's disk and limits.",
            transient=error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO),
        ) from None
