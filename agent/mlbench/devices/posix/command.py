"""Runs a case's script on a remote device, and leaves no process of it."""

import re
import time
from collections.abc import Mapping

from mlbench.base.cause import LabFault
from mlbench.base.shell import join, quote
from mlbench.devices.commands import KILLED, check_command
from mlbench.devices.posix.session import HOUSEKEEPING_S, Session
from mlbench.devices.posix.shell import Listener, Shell
from mlbench.devices.posix.timed_stream import ANSWER_S
from mlbench.devices.protocol import Exit, Sink, WentDown
from mlbench.devices.stalls import Stalls

_SYNTAX_ERRORS = (1, 2)
_SLOW_START_S = 3.0
_BEAT_S = 0.5
_SHORTEST_WAIT_S = 0.005
_DYING_S = 0.05
_READ_CLOCK = "{ read -r _uptime _ </proc/uptime || _uptime=; } 2>/dev/null"
# adbd's children inherit a score by which the kernel would kill the whole system before them.
_DIE_FIRST = "{ echo 1000 >/proc/self/oom_score_adj || :; } 2>/dev/null"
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
    shell = session.command_shell()
    watcher = _Watcher(session, marker, timeout, stdout, stderr)
    try:
        try:
            shell.request(_request(session, shell, folder, marker, script, env), watcher)
        except BaseException as error:  # the session's end ends the command
            session.abandon(patience=0 if isinstance(error, LabFault) else 1)
            raise
        if watcher.saw_strays:
            session.had_strays = True
            shell.close()
        return watcher.outcome()
    except LabFault as fault:
        if fault.code not in ("lost", "frozen"):
            raise
        raise session.link.outage() or WentDown(fault.code, fault.message, fault.remedy) from None


def _request(
    session: Session, shell: Shell, folder: str, marker: str, script: str, env: Mapping[str, str]
) -> str:
    mark, run, system = shell.marking, quote(session.folder), session.system
    exports = "".join(f"export {name}={quote(value)}\n" for name, value in env.items())
    leader = f"echo {system.leader} >>{run}/leader"
    preamble = f"{leader}\n{_DIE_FIRST}\n{_READ_CLOCK}\n{exports}{mark('started $_uptime')}\n"
    body = f". {run}/env; {script}\n"  # on one line, so that errors give the user's line numbers
    setup = f"_mark() {{ {mark('$1')}; }}; _late_stderr={'yes' * session.link.merges_stderr}"
    words = join([session.folder, folder, marker, preamble, body])
    return f"{setup}; _launch {words} {system.launcher}"


class _Watcher(Listener):
    """Times the command by its marks, and watches and ends it through the session's own shell."""

    def __init__(
        self, session: Session, marker: str, timeout: float, stdout: Sink, stderr: Sink
    ) -> None:
        super().__init__(
            self._guard(stdout), self._guard(stderr), time.monotonic() + HOUSEKEEPING_S
        )
        self._session = session
        self._marker = marker
        self._stalls = Stalls(timeout)
        self._beat_s = min(_BEAT_S, timeout / 4)
        self._beat_unanswered = False
        self._times: dict[str, float] = {}
        self._uptimes: dict[str, float] = {}
        self._code = 0
        self._early_errors = b""
        self._sink_error: Exception | None = None
        self._ending = False

    @property
    def saw_strays(self) -> bool:
        return "strays" in self._times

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
        now, shell, stalls = time.monotonic(), self._session.shell, self._stalls
        if self._beat_unanswered and shell.has_marked():
            self._beat_unanswered = False
            stalls.note_life()
        if self._ending:
            return super().patience()
        began = self._times.get("started", self._times["launched"] + _SLOW_START_S)
        left = began + stalls.allowed_s - now
        in_doubt = self._beat_unanswered and not stalls.under_way
        if self._sink_error or (left <= 0 and not in_doubt):
            shell.post(f"_end {self._marker}")
            self._ending, self.deadline = True, now + ANSWER_S
        elif not self._beat_unanswered and stalls.quiet_s >= self._beat_s:
            shell.post(shell.marking("alive"))  # built in, so no process starts beside the command
            self._beat_unanswered = True
        return max(left, _SHORTEST_WAIT_S)

    def outcome(self) -> Exit:
        session, times = self._session, self._times
        if self._sink_error:
            raise self._sink_error
        began = times.get(
            "started", times.get("launched") if self._code in _SYNTAX_ERRORS else None
        )
        if began is None or "exited" not in times:
            raise session.fault("start the command", self._early_errors)
        if self._code > 128 and not self._ending:
            # On a device that is going down, the command may die a moment before the daemon.
            time.sleep(_DYING_S)
            session.ask(":", ANSWER_S)
        seconds = self._by_device_clock(times["exited"] - began)
        return self._stalls.vouch_for(
            Exit(self._code, seconds, self._ending and self._code == KILLED)
        )

    def _by_device_clock(self, seconds: float) -> float:
        """Our clock is the finer one, but a mark can reach us late."""
        if not {"started", "exited"} <= self._uptimes.keys():
            return seconds
        ticked = self._uptimes["exited"] - self._uptimes["started"]
        if ticked <= 0:  # under proot the file never changes
            return seconds
        return min(max(seconds, ticked - _CLOCK_TICK_S), ticked + _CLOCK_TICK_S)
