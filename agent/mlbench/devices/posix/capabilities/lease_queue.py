"""The queue for a device among all machines that reach it, kept by a script on the device."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.base.errors import MlbenchError
from mlbench.base.shell import join
from mlbench.base.text import one_line
from mlbench.devices.capabilities import QueuePlace, lease_lost, spelled_out
from mlbench.devices.commands import MARKER
from mlbench.devices.posix.scripts import script
from mlbench.devices.protocol import Channel, Device
from mlbench.devices.waiting import stop_if

PATIENCE_S = 20
"""The device frees the lease of a holder that has been silent for this long."""
_BEAT_S = 1.0
_FAREWELL_S = 1.0
_CATCH_UP_S = 3.0
_LONGEST_ANSWER = 1 << 16


@dataclass(frozen=True)
class ShellQueue:
    device: Device

    def _keeper(self, **variables: str) -> str:
        return script("keeper", spare=self.device.workdir, patience=PATIENCE_S, **variables)

    def holder(self, slot: str) -> str | None:
        reply = self.device.shell(self._keeper(slot=slot, token="-") + 'look; echo "$holder"')
        return spelled_out(reply.stdout.decode(errors="replace").strip()) or None

    def join(self, slot: str, token: str, who: str, cancel: threading.Event) -> QueuePlace:
        marker = self.device.shell(f'echo "${MARKER}"').stdout.decode(errors="replace").strip()
        keeper = self._keeper(slot=slot, token=token, who=who, marker=marker)
        return ShellPlace(self.device.channel(f"{script('functions')}{keeper}serve"), cancel)


class ShellPlace:
    pause = 0.25

    def __init__(self, channel: Channel, cancel: threading.Event) -> None:
        self._channel = channel
        self._cancel = cancel
        self._confirmed = self._asked = _Moment()
        self._first_try = True
        self._unread = b""
        self._talking = threading.Lock()
        self._left = threading.Event()
        self._beating = False
        self._lost = False
        self._contended = False

    def take(self) -> list[str]:
        request, self._first_try = "" if self._first_try else "take", False
        state, names = self._ask(request)
        if state == "waiting":
            return [spelled_out(name) for name in dict.fromkeys(names.split())]
        if state == "refused":
            full = "No space left" in names
            raise LabFault(
                "disk-full" if full else "lease-folder",
                f"cannot keep a lease on the device: {one_line(names, 200)}.",
                "Make /tmp on it (/data/local/tmp on Android) writable, with room for a file.",
                transient=full,
            )
        self._note(state, names)
        self._beating = True
        threading.Thread(target=self._beat, name="lease", daemon=True).start()
        return []

    def pin(self, pattern: str, value: str) -> str:
        """Says what went wrong. The script undoes it when it ends, which needs no working link."""
        state, problem = self._ask(join(["pin", pattern, value]))
        return "" if state == "held" else problem or state

    def contended(self) -> bool:
        return self._contended

    def intact(self) -> bool:
        """The script answers only while it holds the device, so a late answer is proof too."""
        deadline = time.monotonic() + _CATCH_UP_S
        while not (self._is_confirmed() or self._lost) and time.monotonic() < deadline:
            time.sleep(0.05)
        return self._is_confirmed()

    def _is_confirmed(self) -> bool:
        return not self._lost and self._confirmed.age() < PATIENCE_S

    def leave(self) -> None:
        self._left.set()
        # Waiting for the script's end lets the next in line find the device free at once.
        if self._is_confirmed() and self._talking.acquire(timeout=_FAREWELL_S):
            with suppress(MlbenchError, OSError):
                self._channel.send(b"goodbye\n")
                self._channel.receive(_FAREWELL_S)
            self._talking.release()
        with suppress(MlbenchError, OSError):
            self._channel.close()

    def _beat(self) -> None:
        try:
            while not self._left.wait(_BEAT_S):
                self._note(*self._ask("beat"))
        except (MlbenchError, OSError):
            self._lost = True

    def _note(self, state: str, behind: str) -> None:
        if state != "held":
            raise lease_lost()
        self._confirmed, self._contended = self._asked, bool(behind)

    def _ask(self, request: str) -> tuple[str, str]:
        with self._talking:
            if self._left.is_set():
                raise lease_lost()
            if request:
                self._asked = _Moment()
                self._channel.send(f"{request}\n".encode())
            while True:
                state, _, rest = self._read_line().partition(" ")
                # Anything else is the chatter of a login script.
                if state in ("held", "waiting", "lost", "refused", "unpinned"):
                    return state, rest

    def _read_line(self) -> str:
        while b"\n" not in self._unread:
            if not self._beating:  # a cancelled holder keeps the lease until it has tidied up
                stop_if(self._cancel)
            data = self._channel.receive(1 if self._beating else 0.2)
            if data == b"" or len(self._unread) > _LONGEST_ANSWER:
                raise lease_lost()
            if data is None and self._beating:
                self._channel.send(b":\n")  # on a slow link, the answer can queue behind a pull
            elif data is None and self._asked.age() > PATIENCE_S:
                raise LabFault(
                    "frozen",
                    f"the device has not answered for {PATIENCE_S} s.",
                    "Check its cable or network, or restart it.",
                )
            self._unread += data or b""
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace").strip()


class _Moment:
    def __init__(self) -> None:
        self._steady, self._wall = time.monotonic(), time.time()

    def age(self) -> float:
        """The steady clock alone would miss the time that a laptop slept."""
        return max(time.monotonic() - self._steady, time.time() - self._wall)
