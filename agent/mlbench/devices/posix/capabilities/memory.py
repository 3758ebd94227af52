"""Measures a command's memory with what the device has: /proc, and `time` or Python if it can."""

import re
from dataclasses import dataclass

from mlbench.base.shell import join, quote
from mlbench.devices.capabilities import PeakMemory
from mlbench.devices.posix.scripts import script
from mlbench.devices.protocol import Device

# It grows to about this size, and says how large exactly where there is a /proc.
_KNOWN_KIB = 32 * 1024
_KNOWN_COMMAND = join(["sh", "-c", f"x=12345678; {'x=$x$x; ' * 20}grep VmHWM /proc/$$/status; :"])
# Old releases of `time` multiply by the page size, and macOS counts bytes.
_SCALES = (1, 4, 16, 64, 1024)
_FIGURE = re.compile(r"(?im)^\s*max(?:imum)? (?:rss|resident set size)[^:\n]*:\s*(\d{1,15})\s*$")
# A child starts with its parent's size, so a command of nothing shows what is not the command's.
_PYTHON_TIMER = """import os, signal, sys
def peak(*words):
    child = os.posix_spawnp(words[0], words, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    return os.wait4(child, 0)[2].ru_maxrss
found = peak(*sys.argv[1:])
print("Max RSS:", found if found > 1.05 * peak("true") else 0, file=sys.stderr)"""


@dataclass(frozen=True)
class _Timer:
    """A program that runs a command, and then prints the kernel's count of its largest process."""

    words: str = ""
    scale: int = 1


class ShellMemory:
    def __init__(self, device: Device, python: str = "python3") -> None:
        self._device = device
        self._choices = ("env time -v", join([python, "-ISc", _PYTHON_TIMER]))
        self._timer: _Timer | None = None

    def measuring(self, text: str, workspace: str) -> str:
        if self._timer is None:
            self._timer = next(filter(None, map(self._calibrated, self._choices)), _Timer())
        return script("memory", _folder=_beside(workspace), _script=text, _timer=self._timer.words)

    def peak(self, workspace: str) -> PeakMemory:
        folder = quote(_beside(workspace))
        reply = self._device.shell(f"cat {folder}/samples {folder}/timer; rm -rf {folder}")
        text = reply.stdout.decode(errors="replace")
        scale = self._timer.scale if self._timer else 1
        exact = [int(figure) // scale for figure in _FIGURE.findall(text)]
        sampled = map(int, re.findall(r"(?m)^(\d{1,15})\r?$", text))
        return PeakMemory(1024 * max([0, *exact, *sampled]), sampled_only=not exact)

    def _calibrated(self, words: str) -> _Timer | None:
        said = self._device.shell(f"{words} {_KNOWN_COMMAND} 2>&1").stdout.decode(errors="replace")
        own = re.search(r"VmHWM:\s*([1-9]\d{0,15})", said)
        kib, slack = (int(own[1]), 1.5) if own else (_KNOWN_KIB, 4)
        ratios = (int(figure) / kib for figure in _FIGURE.findall(said))
        fitting = (s for ratio in ratios for s in _SCALES if 1 / slack < ratio / s < slack)
        return next((_Timer(words, scale) for scale in fitting), None)


def _beside(workspace: str) -> str:
    return f"{workspace}.memory"
