import subprocess
import threading
from types import SimpleNamespace

from mlbench.devices.posix.shell import Shell


class LateStderr:
    """Runs each line in a real shell. What that writes to stderr comes one read after stdout."""

    def __init__(self):
        self.due = []

    def send(self, data, timeout):
        login = b"" if hasattr(self, "greeted") else b"You have mail.\n"
        self.greeted = True
        done = subprocess.run(["sh"], input=bytes(data), capture_output=True)
        self.due += [(done.stdout, b""), (b"", login + done.stderr)]
        return len(data)

    def receive(self, timeout):
        return self.due.pop(0)


def test_a_logins_late_words_on_stderr_reach_no_request():
    link = SimpleNamespace(open=LateStderr, merges_stderr=False, address="board", remedy="")
    shell = Shell(link, threading.Event())
    shell.hand_over(":")
    assert shell.ask("echo own >&2", 20).stderr == b"own\n"
