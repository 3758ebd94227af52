"""A plug-in of each kind, as it had to be written for release 1.0.0. Never adapt this file."""

import re
import struct
from pathlib import Path

from mlbench import (
    Check,
    CheckContext,
    CheckResult,
    Device,
    DeviceSpec,
    LabFault,
    Recipe,
    RecipeContext,
)
from mlbench.devices.host import HostSpec
from mlbench.devices.protocol import Exit, Reply
from mlbench.metrics import runtime
from mlbench.metrics.log import Log
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import Opened, Tensor, check_size, checked_shape


class Lines(Check):
    file: str
    count: int

    def reads(self) -> list[str]:
        return [self.file]

    def run(self, context: CheckContext) -> CheckResult:
        found = len((context.folder / self.file).read_text().splitlines())
        status = "passed" if found == self.count else "failed"
        return CheckResult(status=status, message=f"{found} lines", details=[context.log.tail(80)])


class Count(Recipe):
    to: int

    def expand(self, context: RecipeContext) -> dict:
        check = {"lines": {"file": "n", "count": 3}}
        return {"count": {"run": f"seq {self.to} >n", "checks": [check]}}


def parse(log: Log):
    for line in log.lines("old tool:"):
        took = log.figures(re.compile(r"(?P<latency_ms>[\d.]+) s"), line, 1000)
        yield runtime.Measurement(took)


class Shorts:
    SUFFIXES = (".shorts",)

    @staticmethod
    def recognises(file: Opened) -> bool:
        return file.head.startswith(b"\xffSHO")

    @staticmethod
    def read(file: Opened) -> list[Tensor]:
        shape = checked_shape(file.path, struct.unpack("<I", file.read(4, 4)))
        check_size(file.path, "int16", shape, 2 * shape[0], file.size - 8)
        return [Tensor(file.path, None, 8, file.size - 8, DTYPES["int16"], shape)]


class BenchWorkspace:
    """Has what the release's `Workspace` had, and nothing more."""

    def __init__(self, inner, label):
        self._inner, self._label = inner, label

    @property
    def path(self):
        return self._inner.path

    def push(self, pushes):
        return self._inner.push(pushes)

    def run(self, script, env, timeout, stdout, stderr):
        ended = self._inner.run(script, {**env, "BENCH": self._label}, timeout, stdout, stderr)
        return Exit(ended.code, ended.seconds, ended.timed_out)

    def entries(self):
        return self._inner.entries()

    def pull(self, entries, destination):
        self._inner.pull(entries, destination)

    def reset(self):
        self._inner.reset()

    def remove(self):
        self._inner.remove()

    def keep(self):
        return self._inner.keep()


class Bench:
    """Has what the release's `Device` had, and nothing more."""

    def __init__(self, inner: Device, label: str):
        self._inner, self._label = inner, label

    @property
    def workdir(self):
        return self._inner.workdir

    def connect(self):
        if self._label == "unplugged":
            raise LabFault("unplugged", "the bench has no power.", "Plug it in.", passing=False)
        return self._inner.connect()

    def shell(self, script, timeout=20):
        reply = self._inner.shell(script, timeout)
        return Reply(reply.code, reply.stdout, reply.stderr)

    def channel(self, script):
        return self._inner.channel(script)

    def workspace(self, label):
        return BenchWorkspace(self._inner.workspace(label), self._label)

    def holds(self, pushes):
        return 0

    def sweep(self, *, alone=False):
        self._inner.sweep(alone=alone)

    def make_room(self, size):
        self._inner.make_room(size)

    def interrupt(self):
        self._inner.interrupt()

    def close(self):
        self._inner.close()


class BenchSpec(DeviceSpec):
    label: str

    def create(self, name: str, folder: Path) -> Device:
        host = HostSpec(kind="host", workdir=str(folder / f"work-{name}"))
        return Bench(host.create(name, folder), self.label)
