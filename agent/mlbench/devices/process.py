"""A shell in a child process of the host, as a stream."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Mapping, Sequence

from mlbench.devices.waiting import ready

_BLOCK = 1 << 18


class ProcessStream:
    """A `posix.link.Stream` for links that are a command, such as `podman exec -i NAME sh`."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        pipe = subprocess.PIPE
        # In a session of its own, so that Ctrl-C reaches mlbench alone, which ends things in order.
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
        )
        assert self.process.stdin
        assert self.process.stdout
        assert self.process.stderr
        self._input = self.process.stdin
        self._outputs = (self.process.stdout, self.process.stderr)
        self._open = {output.fileno(): place for place, output in enumerate(self._outputs)}
        os.set_blocking(self._input.fileno(), False)

    def send(self, data: memoryview, timeout: float) -> int:
        try:
            if not ready([self._input.fileno()], select.POLLOUT, timeout):
                return 0
            return os.write(self._input.fileno(), data[:_BLOCK])
        except BlockingIOError:
            return 0
        except (OSError, ValueError):
            raise EOFError from None

    def end_input(self) -> None:
        self._input.close()

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        if not self._open:
            raise EOFError
        received = [b"", b""]
        for descriptor in ready(self._open, select.POLLIN, timeout):
            try:
                data = received[self._open[descriptor]] = os.read(descriptor, _BLOCK)
            except (OSError, KeyError):  # closed by another thread
                raise EOFError from None
            if not data:
                del self._open[descriptor]
        return received[0], received[1]

    def close(self) -> None:
        """Gives the command a moment to act on the end of its input."""
        self.end_input()
        try:
            self.process.wait(1)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self._open = {}
        for output in self._outputs:
            output.close()
