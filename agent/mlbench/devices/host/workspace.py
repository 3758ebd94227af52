"""A work folder on the host."""

import contextlib
import fcntl
import os
import stat
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.files import remove_tree
from mlbench.base.secrets import without_tokens
from mlbench.base.shell import quote
from mlbench.devices import pulls
from mlbench.devices.commands import check_command, try_writing
from mlbench.devices.host.command import Command, strict_shell
from mlbench.devices.host.copy_reuse import Copy, ReusableCopies, stamped, worth_keeping
from mlbench.devices.protocol import Entry, Exit, Push, Sink, Transfer
from mlbench.devices.pushes import Item, expand, unreadable
from mlbench.devices.waiting import stop_if


class HostWorkspace:
    def __init__(
        self,
        folder: Path,
        marker: str,
        kept: Path,
        reusable: ReusableCopies,
        cancel: threading.Event,
    ) -> None:
        self._folder = folder
        self._script = folder.with_suffix(".sh")
        self._marker = marker
        self._kept = kept
        self._cancel = cancel
        self._reusable = reusable
        self._copies: list[Copy] = []
        self._pushed: list[Sequence[Push]] = []
        with pulls.writing_on_host(folder):
            folder.mkdir()

    @property
    def path(self) -> str:
        return str(self._folder)

    def push(self, pushes: Sequence[Push]) -> Transfer:
        self._pushed.append(pushes)
        return Transfer(sent_bytes=self._place(pushes), cached_bytes=0)

    def _place(self, pushes: Sequence[Push]) -> int:
        groups = expand(pushes)
        self._reusable.drop(but={item for group in groups for item in group})
        with pulls.writing_on_host(self._folder):
            for group in filter(None, groups):
                (self._folder / group[0].to).parent.mkdir(parents=True, exist_ok=True)
                for item in group:
                    self._place_item(item, f"{self._folder}/{item.to}")
        return sum(item.size for group in groups for item in group)

    def _place_item(self, item: Item, path: str) -> None:
        if item.kind == "dir":
            os.makedirs(path, exist_ok=True)
            os.chmod(path, item.mode)
        elif item.kind == "link":
            os.symlink(item.source, path)
        else:
            keep = worth_keeping(item)
            if not self._reusable.hand_out(item, path):
                self._place_file(item, path)
            if keep and (copy := stamped(item, path)):
                self._copies.append(copy)

    def _place_file(self, item: Item, path: str) -> None:
        """A copy, never a link: a command may rewrite its input."""
        try:
            source = open(item.source, "rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise unreadable(error) from None
        with source, pulls.create(path, item.mode) as copy:
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(copy, fcntl.LOCK_EX)
            self._copy(source, copy)
        if item.mode & 0o111:
            # A child that another thread forked holds our descriptor, and so its lock, until
            # it calls exec. Until then the program would not start: "text file busy".
            with contextlib.suppress(OSError), open(path, "rb") as placed:
                fcntl.flock(placed, fcntl.LOCK_SH)

    def _discard(self) -> None:
        copies, self._copies = self._copies, []
        self._reusable.take_back(copies, self._folder.parent)
        discard_tree(self._folder)

    def _copy(self, source: BinaryIO, copy: BinaryIO) -> None:
        # The kernel's own copy shares blocks where the file system can. The loop does what is left.
        with contextlib.suppress(OSError, AttributeError):
            while os.copy_file_range(source.fileno(), copy.fileno(), 64 * limits.MIB):
                stop_if(self._cancel)
        while block := source.read(limits.MIB):
            stop_if(self._cancel)
            copy.write(block)

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        stop_if(self._cancel)
        check_command(script, env)
        self._reusable.drop()
        # macOS takes these out of a shell's environment. One line keeps the user's line numbers.
        dropped = (f"{name}={quote(env[name])}" for name in env if name.startswith("DYLD_"))
        script = "".join(f"export {setting}; " for setting in dropped) + script
        with pulls.writing_on_host(self._folder):
            self._script.unlink(missing_ok=True)  # ext4 would flush a file that is overwritten
            self._script.write_bytes(os.fsencode(script) + b"\n")
        words = [*strict_shell(), str(self._script)]
        command = Command(words, self._folder, {**without_tokens(os.environ), **env}, self._marker)
        return command.finish(timeout, stdout, stderr, self._cancel)

    def entries(self) -> list[Entry]:
        stop_if(self._cancel)
        with pulls.writing_on_host(self._folder):
            try_writing(self._script.parent)
            intact = self._folder.is_dir() and not self._folder.is_symlink()
            found = list(self._list()) if intact else []
        return sorted(found, key=lambda entry: entry.path)

    def _list(self) -> Iterator[Entry]:
        waiting = [""]
        while waiting:
            prefix = waiting.pop()
            stop_if(self._cancel)
            with os.scandir(_opened_up(f"{self._folder}/{prefix}", 0o700)) as children:
                for child in children:
                    if child.is_dir(follow_symlinks=False):
                        waiting.append(f"{prefix}{child.name}/")
                        yield Entry(prefix + child.name, "dir", 0)
                    elif self._is_file_inside(child):
                        yield Entry(prefix + child.name, "file", child.stat().st_size)
                    else:
                        yield Entry(prefix + child.name, "other", 0)

    def _is_file_inside(self, child: os.DirEntry[str]) -> bool:
        if not child.is_symlink():
            return child.is_file()
        target = os.path.realpath(child.path)
        return target.startswith(f"{self._folder}/") and os.path.isfile(target)

    def pull(self, entries: Sequence[Entry], destination: Path) -> None:
        stop_if(self._cancel)
        with pulls.storable_names():
            for file in pulls.prepare(entries, destination):
                path = f"{self._folder}/{file.path}"
                if not os.path.isfile(path):
                    raise CaseFault("pull", f"{file.path} is no longer in the work folder.")
                with (
                    open(_opened_up(path, 0o400), "rb", buffering=0) as source,
                    pulls.create(f"{destination}/{file.path}", os.stat(path).st_mode) as copy,
                ):
                    self._copy(source, copy)

    def reset(self) -> None:
        stop_if(self._cancel)
        self._discard()
        with pulls.writing_on_host(self._folder):
            self._folder.mkdir()
        for pushes in self._pushed:
            self._place(pushes)

    def remove(self) -> None:
        if self._folder != self._kept:
            self._discard()
        with contextlib.suppress(OSError):
            self._script.unlink()

    def keep(self) -> str:
        with pulls.writing_on_host(self._kept):
            self._kept.parent.mkdir(exist_ok=True)
            self._folder.mkdir(exist_ok=True)  # the command may have removed it
            self._folder = self._folder.rename(self._kept)
        return f"cd {quote(self.path)}"


def _opened_up(path: str, bits: int) -> str:
    """A command may take its owner's rights from what it wrote."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    if mode & bits != bits:
        os.chmod(path, mode | bits)
    return path


def discard_tree(folder: Path) -> None:
    """What cannot be removed, such as a file that `sudo` wrote, must not fail a case."""
    with contextlib.suppress(OSError):
        remove_tree(folder)
