"""What a device can do besides running cases. The lab does without each one that it lacks."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from mlbench.base.cause import LabFault
from mlbench.devices.protocol import Exit
from mlbench.devices.settings import Clocks, DeviceSettings
from mlbench.results.device import Health


@dataclass(frozen=True)
class Readings:
    health: Health
    booting: bool = False
    charging: bool = False
    throttling: str = ""
    """What shows that its clocks are held down now, other than `Health.thermal_status`."""


class Thermometer(Protocol):
    """Another thread uses it, while a command runs."""

    def read(self) -> Readings:
        """Only what concerns heat need be filled in."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class PeakMemory:
    size: int
    """In bytes; 0 if nothing was seen."""
    sampled_only: bool = False
    """A peak between two samples may have been missed."""


class MemoryMeter(Protocol):
    """`workspace` is the path of the work folder in which the command runs."""

    def measuring(self, text: str, workspace: str) -> str:
        """The `run` string, made to note its memory. Its lines keep their numbers."""

    def peak(self, workspace: str) -> PeakMemory:
        """Of the command that has just run there, with all that it started."""


@dataclass(frozen=True)
class StorageState:
    free_bytes: int | None = None
    write_error: str = ""
    """Why a new file could not be written in `workdir`."""


@dataclass(frozen=True)
class Inquiry:
    """What the lab wants to know about a command that ended badly."""

    exit: Exit
    script: str
    signal: str = ""
    """The signal that killed it, such as `SIGSEGV`."""
    refused_to_run: bool = False
    """Its log says that a program was not allowed to start."""
    busy_program: str = ""
    """The program that its log says was open for writing."""
    storage_in_doubt: bool = False
    """Its log or its signal suggests that a file could not be read."""
    limit: str = ""
    """The limit that it may have met, by its name in Linux's /proc/self/limits."""


@dataclass(frozen=True)
class Findings:
    """A device's answer to an `Inquiry`. What it cannot tell stays empty."""

    noexec_mount: str = ""
    """The mount point of `workdir`, if that runs no programs."""
    has_writer: bool = False
    """A process outside the case has `busy_program` open for writing."""
    memory_kills: Sequence[str] = ()
    """The kernel's lines about processes that it killed while the command ran."""
    crash_lines: Sequence[str] = ()
    read_errors: Sequence[str] = ()
    """What went wrong in reading the work folder's files again."""
    limit: int | None = None
    """The value of `Inquiry.limit` that commands start with, unless it is unlimited."""


class QueuePlace(Protocol):
    """Our place in a queue. It is given up when our process ends, however it ends."""

    pause: float
    """The longest time between two tries, in seconds."""

    def take(self) -> list[str]:
        """One try. Gives those ahead of us, the holder first, or nobody once it is ours."""

    def contended(self) -> bool:
        """Whether someone waits behind us."""

    def intact(self) -> bool:
        """Whether it has been ours ever since we took it."""

    def leave(self) -> None: ...


class LeaseQueue(Protocol):
    """The queue for a device among all machines that reach it. The slot `all` is all of it."""

    def join(self, slot: str, token: str, who: str, cancel: threading.Event) -> QueuePlace:
        """`token` stays the same over reconnections, so that we never wait for ourselves."""

    def holder(self, slot: str) -> str | None:
        """Who holds it, without joining the queue."""


class Tuning(Protocol):
    def pin_clocks(self, clocks: Clocks, place: QueuePlace) -> None:
        """The old values come back when this place, of the device's own queue, is left."""

    def check_cpus(self, cpus: Sequence[int]) -> None: ...

    def bind(self, script: str, cpus: Sequence[int]) -> str:
        """The `run` string, held to these CPUs. Its lines keep their numbers."""


class Ledger(Protocol):
    """Notes of one line, kept on the device. They outlast the connection, and a reboot."""

    def notes(self) -> dict[str, str]:
        """The text of each, by name."""

    def add(self, name: str, text: str) -> None: ...

    def remove(self, name: str) -> None: ...


class SetupScripts(Protocol):
    """Gives `run` strings. `folder` is one set-up's own, and outlasts the connection."""

    def in_folder(self, text: str, folder: str) -> str:
        """Copies the work folder's files there, and runs there. Its lines keep their numbers."""

    def applying(self, settings: DeviceSettings, folder: str) -> str: ...

    def restoring(self, folder: str) -> str: ...

    def remove_folder(self, folder: str) -> None: ...


@dataclass(frozen=True)
class Capabilities:
    """What a device's `capabilities()` gives. Each call may raise `LabFault`."""

    ping: Callable[[], object] = lambda: None
    """Returns once the device has answered."""
    sensors: Callable[[], Readings] = lambda: Readings(Health())
    storage: Callable[[], StorageState] = lambda: StorageState()
    diagnose: Callable[[Inquiry], Findings] = lambda _: Findings()
    queue: LeaseQueue | None = None
    """Without one, only the runs of one machine take turns."""
    tuning: Tuning | None = None
    """Without it, `clocks` and `cpus` are refused."""
    copy_program: str = ""
    """For `mlbench doctor`: the text of a program that copies the file `sent` to `returned`."""
    ledger: Ledger | None = None
    """Without one, only the same machine makes up for a teardown that a killed run owes."""
    setup: SetupScripts | None = None
    """Without them, `setup` and `teardown` share no folder, and `device_settings` are refused."""
    thermometer: Callable[[], Thermometer] | None = None
    """Without one, heat is read before and after a run, and not during it."""
    memory: MemoryMeter | None = None
    """Without one, `peak_memory` is an error."""
    crash_report: Callable[[Inquiry], str] = lambda _: ""
    """The system's whole report on a command that `Findings.crash_lines` tell of."""


def lease_lost() -> LabFault:
    return LabFault(
        "lease-lost",
        "the lease on the device was lost, so another run may have used it meanwhile.",
        "Check the link to the device, and that this runner was not suspended.",
    )


def spelled_out(who: str) -> str:
    """A run's name for people to read. In a queue it has only characters fit for a file name."""
    return re.sub(r"[^\w@-]", " ", who, flags=re.ASCII)
