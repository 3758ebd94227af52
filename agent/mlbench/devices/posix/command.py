"""Runs a case's script on a remote device, and leaves no process of it."""

import re
import time
from collections.abc import Mapping

from mlbench.base.cause import LabFault
from mlbench.base.shell import join, quote
from mlbench.devices.commands import KILLED, check_command
from mlbench.devices.posix import scripts
from mlbench.devices.posix.deadline_call import POLL_S, DeadlineCall
from mlbench.devices.posix.session import HOUSEKEEPING_S, Session
from mlbench.devices.posix.shell import Listener, Shell
from mlbench.devices.posix.timed_stream import ANSWER_S, frozen
from mlbench.devices.protocol import Exit, Sink, WentDown

_SYNTAX_ERRORS = (1, 2)
_SLOW_ANSWER_S = 3.0
_DYING_S = 0.05
_READ_CLOCK = "{ read -r _uptime _ </proc/uptime || _uptime=; } 2>/dev/null"
_UPTIME = re.compile(r"[0-9]+\.[0-9]{2}")
_CLOCK_TICK_S = 0.01


def run_command(
    session: Session,
    folder: str,
    script: str,
    env: Mapping[str, str],
    timeout: float,
    stdout: Sink,
    stderr: Sink,
) -> Exit:
    check_command(script, env)
    marker = f"{session.name}_{folder}_"
    watcher = _Watcher(session, marker, timeout, stdout, stderr)
    try:
        session.shell.request(_request(session, folder, marker, script, env), watcher)
        return watcher.outcome()
    except LabFault as fault:
        if fault.code not in ("lost", "frozen"):
            raise
        raise session.link.outage() or WentDown(fault.code, fault.message, fault.remedy) from None


def _request(
    session: Session, folder: str, marker: str, script: str, env: Mapping[str, str]
) -> str:
    mark, run, system = session.shell.marking, quote(session.folder), session.system
    exports = "".join(f"export {name}={quote(value)}\n" for name, value in env.items())
    leader = f"echo {system.leader} >>{run}/leader"
    preamble = f"{leader}\n{_READ_CLOCK}\n{exports}{mark('started $_uptime')}\n"
    body = f". {run}/env; {script}\n"  # on one line, so that errors give the user's line numbers
    setup = f"_mark() {{ {mark('$1')}; }}; _late_stderr={'yes' * session.link.merges_stderr}"
    words = join([session.folder, folder, marker, preamble, body])
    return f"{setup}; _launch {words} {system.launcher}"


class _Watcher(Listener):
    """Times the command by its marks, and ends it through a second shell when it must."""

    def __init__(
        self, session: Session, marker: str, timeout: float, stdout: Sink, stderr: Sink
    ) -> None:
        super().__init__(
            self._guard(stdout), self._guard(stderr), time.monotonic() + HOUSEKEEPING_S
        )
        self._session = session
        self._marker = marker
        self._timeout = timeout
        self._times: dict[str, float] = {}
        self._uptimes: dict[str, float] = {}
        self._code = 0
        self._early_errors = b""
        self._sink_error: Exception | None = None
        self._ending: DeadlineCall[None] | None = None
        self._answer_s = 0.0

    def _guard(self, sink: Sink) -> Sink:
        def guarded(data: bytes) -> None:
            if "launched" not in self._times:
                self._early_errors = data
            try:
                if self._sink_error is None:
                    sink(data)
            except Exception as error:
                self._sink_error = error

        return guarded

    def mark(self, words: list[str]) -> None:
        self._times[words[0]] = time.monotonic()
        if _UPTIME.fullmatch(words[-1]):
            self._uptimes[words[0]] = float(words[-1])
        if words[0] == "exited":
            self._code = int(words[1])
            self.deadline = time.monotonic() + HOUSEKEEPING_S

    def patience(self) -> float:
        if "exited" in self._times or "launched" not in self._times:
            return super().patience()
        now = time.monotonic()
        if self._ending is None:
            began = self._times.get("started", self._times["launched"] + _SLOW_ANSWER_S)
            if (left := began + self._timeout - now) > 0 and self._sink_error is None:
                return left
            self._ending = DeadlineCall(self._end)
            self.deadline = now + ANSWER_S
        self._ending.wait()
        return min(super().patience(), POLL_S)

    def _end(self) -> None:
        asked = time.monotonic()
        shell = Shell(self._session.link, self._session.cancel)
        self._answer_s = time.monotonic() - asked
        try:
            shell.post(scripts.script("functions"))
            shell.ask(f"_end {self._marker}", ANSWER_S)
        finally:
            shell.close()

    def outcome(self) -> Exit:
        session, times = self._session, self._times
        if self._ending:
            self._ending.result(2 * ANSWER_S, session.cancel, frozen(session.link))
        if self._sink_error:
            raise self._sink_error
        began = times.get(
            "started", times.get("launched") if self._code in _SYNTAX_ERRORS else None
        )
        if began is None or "exited" not in times:
            raise session.fault("start the command", self._early_errors)
        if self._ending and self._answer_s > _SLOW_ANSWER_S:
            raise frozen(session.link)  # it was the device that used up the time
        if self._code > 128 and not self._ending:
            # On a device that is going down, the command may die a moment before the daemon.
            time.sleep(_DYING_S)
            session.ask(":", ANSWER_S)
        timed_out = self._ending is not None and self._code == KILLED
        return Exit(self._code, self._by_device_clock(times["exited"] - began), timed_out)

    def _by_device_clock(self, seconds: float) -> float:
        """Our clock is the finer one, but a mark can reach us late."""
        if not {"started", "exited"} <= self._uptimes.keys():
            return seconds
        ticked = self._uptimes["exited"] - self._uptimes["started"]
        if ticked <= 0:  # under proot the file never changes
            return seconds
        return min(max(seconds, ticked - _CLOCK_TICK_S), ticked + _CLOCK_TICK_S)
