"""The host as a device."""

import contextlib
import fcntl
import glob
import itertools
import os
import platform
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.secrets import without_tokens
from mlbench.devices.capabilities import Capabilities, StorageState
from mlbench.devices.commands import folder_name, try_writing
from mlbench.devices.host.command import Command
from mlbench.devices.host.copy_reuse import ReusableCopies
from mlbench.devices.host.processes import end_marked
from mlbench.devices.host.workspace import HostWorkspace, discard_tree
from mlbench.devices.posix import facts
from mlbench.devices.posix.capabilities import shell_capabilities
from mlbench.devices.posix.capabilities.memory import ShellMemory
from mlbench.devices.process import ProcessStream
from mlbench.devices.protocol import Channel, Push, Reply, Workspace
from mlbench.devices.pulls import writing_on_host
from mlbench.devices.waiting import first_output, stop_if
from mlbench.results.device import Facts

_RUN_NAME = re.compile(r"run-[0-9a-f]{16}")
_SEND_S = 20


class HostDevice:
    """Its work folders lie in a run folder, which is locked for as long as this process lives."""

    def __init__(self, workdir: Path | None = None) -> None:
        self._shared_tmp = workdir is None
        chosen = workdir or Path(tempfile.gettempdir()).resolve() / f"mlbench-{os.getuid()}"
        self._workdir = chosen.resolve() if workdir else chosen
        self._cancel = threading.Event()
        self._reusable = ReusableCopies()
        self._numbers = itertools.count(1)
        self._run: tuple[Path, int] | None = None

    @property
    def workdir(self) -> str:
        return str(self._workdir)

    def connect(self) -> Facts:
        stop_if(self._cancel)
        with writing_on_host(self._workdir):
            self._workdir.mkdir(0o700 if self._shared_tmp else 0o777, parents=True, exist_ok=True)
            if self._shared_tmp and self._workdir.lstat().st_uid != os.getuid():
                message = f"{self._workdir} belongs to another user."
                raise LabFault("workdir", message, "Remove it, or set TMPDIR.", transient=False)
        return _host_facts()

    def capabilities(self) -> Capabilities:
        memory = ShellMemory(self, sys.executable)
        return replace(shell_capabilities(self), storage=self._storage, memory=memory)

    def _storage(self) -> StorageState:
        """Without a shell, which would take longer than many a case."""
        free = None
        try:
            free = shutil.disk_usage(self._workdir).free
            try_writing(self._workdir)
        except OSError as error:
            return StorageState(free, error.strerror or str(error))
        return StorageState(free)

    def shell(self, script: str, timeout: float = 20) -> Reply:
        stop_if(self._cancel)
        stdout, stderr = bytearray(), bytearray()
        words, marker = ["/bin/sh", "-c", script], secrets.token_hex(8)
        command = Command(words, Path("/"), without_tokens(os.environ), marker)
        ended = command.finish(timeout, stdout.extend, stderr.extend, self._cancel)
        if ended.timed_out:
            message = f"the runner did not finish a routine command in {timeout:g} s."
            raise LabFault("frozen", message, "Check its load and its disks.")
        return Reply(ended.code, bytes(stdout), bytes(stderr))

    def channel(self, script: str) -> Channel:
        stop_if(self._cancel)
        return _HostChannel(ProcessStream(["/bin/sh", "-c", script], without_tokens(os.environ)))

    def workspace(self, label: str) -> Workspace:
        stop_if(self._cancel)
        run, number = self._run_folder(), next(self._numbers)
        name = f"{number}-{folder_name(label)}"
        kept = self._workdir / "kept" / f"{run.name[-8:]}-{name}"
        return HostWorkspace(
            run / name, f"{run.name}.{number}.", kept, self._reusable, self._cancel
        )

    def _run_folder(self) -> Path:
        while self._run is None or not self._run[0].exists():
            self.close()
            self.connect()
            folder = self._workdir / f"run-{secrets.token_hex(8)}"
            # A sweep can take the folder before we lock it. Then we make another.
            with writing_on_host(folder):
                folder.mkdir(0o700)
                with contextlib.suppress(FileNotFoundError):
                    self._run = folder, os.open(folder, os.O_RDONLY)
                    fcntl.flock(self._run[1], fcntl.LOCK_EX)
        return self._run[0]

    def holds(self, pushes: Sequence[Push]) -> int:
        return 0

    def make_room(self, size: int) -> None:
        self._reusable.drop()

    def sweep(self, *, alone: bool = False) -> None:
        for folder in self._workdir.glob("run-*"):
            if not _RUN_NAME.fullmatch(folder.name):
                continue
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                end_marked(f"{folder.name}.")
                discard_tree(folder)

    def interrupt(self) -> None:
        self._cancel.set()

    def close(self) -> None:
        if self._run:
            (folder, lock), self._run = self._run, None
            self._reusable.drop()
            discard_tree(folder)
            os.close(lock)


class _HostChannel:
    def __init__(self, stream: ProcessStream) -> None:
        self._stream = stream

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        with contextlib.suppress(EOFError):
            while rest and (sent := self._stream.send(rest, _SEND_S)):
                rest = rest[sent:]
        if rest:
            raise LabFault("lost", "a housekeeping script on the runner has stopped.")

    def receive(self, timeout: float) -> bytes | None:
        return first_output(lambda left: self._stream.receive(left)[0], timeout)

    def close(self) -> None:
        self._stream.close()


def _text(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


@cache
def _host_facts() -> Facts:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        cpu = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
        system = f"macOS {platform.mac_ver()[0]}"
    else:
        cpu = facts.cpu_model(_text("/proc/cpuinfo")) or _text("/proc/device-tree/model")
        system = facts.os_name(_text("/etc/os-release")) or platform.system()
    machine = platform.machine()
    gpu_files = [path for pattern in facts.GPU_FILES for path in sorted(glob.glob(pattern))]
    return Facts(
        kind="host",
        model=cpu.strip("\0 ") or machine,
        abis=facts.abis_of(machine, armhf_loader=os.path.exists(facts.ARMHF_LOADER)),
        soc=cpu.strip("\0 "),
        os=system,
        address=platform.node(),
        gpu=facts.gpu_names("\n".join(map(_text, gpu_files))),
    )
