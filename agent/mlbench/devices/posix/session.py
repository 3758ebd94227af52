"""One connection's shell on a device, with its run folder.

    sh -+- tee; _clear      passes requests on; when they end, for whatever reason, it tidies up
        +- sh               runs them, and carries the session's marker

So closing the stream, or dying, is all it takes to leave a device clean. Cases' commands run in a
second such shell, which is replaced when a process may have kept its stdout.
"""

import contextlib
import posixpath
import re
import threading

from mlbench.base.cause import LabFault
from mlbench.base.shell import quote
from mlbench.base.text import one_line
from mlbench.devices.commands import MARKER, PROBE_BYTES
from mlbench.devices.posix import owner, system
from mlbench.devices.posix.link import RELAY, Link
from mlbench.devices.posix.scripts import script
from mlbench.devices.posix.shell import Shell
from mlbench.devices.posix.timed_stream import ANSWER_S, lost
from mlbench.devices.protocol import Reply

HOUSEKEEPING_S = 1800.0
"""For copying and removing, on storage of any speed. A frozen daemon is noticed much sooner."""

_FULL = re.compile(r"no space left|quota exceeded", re.IGNORECASE)
_BATCH = 16


class Session:
    def __init__(self, link: Link, workdir: str | None, cancel: threading.Event) -> None:
        self.link = link
        self.cancel = cancel
        self.shell = Shell(link, cancel)
        self.name = owner.new_session()
        self._for_commands: Shell | None = None
        self.had_strays = False
        """A process may have outlived one of its commands."""
        self._made = 0
        self._swept = False
        self._spare: list[str] = []
        self._to_remove: list[str] = []
        try:
            self._start(workdir)
        except BaseException:
            self.abandon()
            raise

    def _start(self, workdir: str | None) -> None:
        self.shell.post(script("functions"))
        self.system = system.read_system(
            self.shell.ask(script("system"), ANSWER_S).stdout, self.link
        )
        wanted = re.sub(r"^~(/|$)", "", workdir) or "." if workdir else self.system.default_workdir
        self.workdir = posixpath.normpath(posixpath.join(self.system.home or "/", wanted))
        self._serve(self.shell, f"_clear {quote(self.workdir)} {self.name}")
        place = quote(self.workdir)
        entered = self.shell.ask(f"_enter {place}", ANSWER_S)
        self.shell.post(f"cd {place} 2>/dev/null")  # a request may have run in a subshell
        if entered.code:
            raise self._unusable(entered.stderr.decode(errors="replace"))
        self.folder = f"{self.workdir}/run-{self.name}.{int(entered.stdout)}"

    def _serve(self, shell: Shell, at_the_end: str) -> None:
        marked = f"{MARKER}={self.name}_"
        relay = f"trap : HUP; {marked} {RELAY}; {at_the_end}"
        reader = f"{marked} {self.system.reader}; {shell.marking('gone')}"
        shell.hand_over(f"{{ {relay}; }} | {{ {reader}; }}; exit")
        shell.post(script("functions"))

    def command_shell(self) -> Shell:
        """Once our housekeeping is done, which must not run beside a timed command."""
        self.shell.catch_up(HOUSEKEEPING_S)
        if self.shell.closed:
            raise lost(self.link)
        if self._for_commands is None or self._for_commands.closed:
            self._for_commands = Shell(self.link, self.cancel)
            self._serve(self._for_commands, ":")
        return self._for_commands

    def _unusable(self, errors: str) -> LabFault:
        if _FULL.search(errors):
            return self.disk_full()
        reason = one_line(errors.strip(), 200)
        return LabFault(
            "workdir",
            f"cannot write to {self.workdir} on {self.link.address}: {reason}.",
            "Set `workdir` in the lab file to a folder that the device's user can write to.",
            transient=False,
        )

    def disk_full(self) -> LabFault:
        return LabFault(
            "disk-full",
            f"{self.link.address} has no space left in {self.workdir}.",
            "Free some space on it, or set `workdir` in the lab file to a larger disk.",
        )

    def ask(self, script: str, timeout: float = HOUSEKEEPING_S) -> Reply:
        """Runs a script in a subshell that stops at its first failure."""
        return self.shell.ask(f"(set -e; {script}\n)", timeout)

    def do(self, action: str, script: str) -> bytes:
        reply = self.ask(script)
        if reply.code:
            raise self.fault(action, reply.stderr)
        return reply.stdout

    def fault(self, action: str, stderr: bytes) -> LabFault:
        """Why a routine command failed. Some tools do not say that the disk is full."""
        errors = stderr.decode(errors="replace")
        free = self.ask("stat -f -c '%a %S' .", ANSWER_S).stdout.split()
        nearly_full = len(free) == 2 and int(free[0]) * int(free[1]) < 4 * PROBE_BYTES
        if nearly_full or _FULL.search(errors):
            return self.disk_full()
        reason = one_line(errors.strip(), 300) or "it gave no reason"
        message = f"{self.link.address} could not {action}: {reason}."
        return LabFault("device-error", message, "Check its storage with `mlbench doctor`.")

    def new_folder(self) -> str:
        """An empty folder. They are made in batches, since each `mkdir` is a process."""
        if not self._spare:
            count = min(max(self._made, 1), _BATCH)
            names = [str(self._made + number + 1) for number in range(count)]
            self._made += count
            folder = quote(self.folder)
            enter = f"[ -d {folder} ] || mkdir -p -m 700 {folder}; cd {folder}"
            self.do("make a work folder", f"{enter}; mkdir {' '.join(names)}")
            self._spare = names[::-1]
        return self._spare.pop()

    def remove(self, name: str, *, small: bool) -> None:
        """Does not wait. Small folders are removed in batches."""
        self._to_remove.append(name)
        if not small or len(self._to_remove) >= _BATCH:
            self.flush_removals()

    def flush_removals(self) -> None:
        if self._to_remove:
            names, self._to_remove = " ".join(f"{n} {n}.probe" for n in self._to_remove), []
            self.shell.post(f"(cd {quote(self.folder)} && _remove {names}) </dev/null 2>/dev/null")

    def sweep(self, *, alone: bool) -> None:
        request, self._swept = "_sessions" if self._swept else "_sessions; _marked", True
        listing = self.ask(request, ANSWER_S).stdout.decode(errors="replace")
        for line in dict.fromkeys(listing.replace(f"{MARKER}=", "").splitlines()):
            name, _, state = line.partition(" ")
            if name == self.name or not owner.is_session(name):
                continue
            if state == "dead" or (alone and state == "busy") or owner.is_orphan(name):
                self.shell.ask(f"_clear . {name}", HOUSEKEEPING_S)

    def close(self, patience: float) -> None:
        if not self.shell.closed and self._made:
            self.shell.stream.ignore_cancel()
            with contextlib.suppress(LabFault):
                self.shell.ask(f"_remove {quote(self.folder)}", patience)
        self.abandon(patience=0.5)

    def abandon(self, patience: float = 0) -> None:
        self.shell.close(patience)
        if self._for_commands:
            self._for_commands.close()
        owner.give_up(self.name)
