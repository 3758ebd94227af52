"""Names the functions and lines of a backtrace, from the host's unstripped files."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mlbench.base import globs, limits
from mlbench.base.text import one_line
from mlbench.monitors.crash.frames import Frame, frame_in

_TOOLS = ("llvm-addr2line", "addr2line")
_NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK")
_SUFFIXES = ("", ".debug", ".dbg", ".sym", ".unstripped")
_BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0([\x08-\x40])\0\0\0\x03\0\0\0GNU\0")
_TOOL_SECONDS = 30
_NO_TOOL = "(For the names of these frames, install llvm or binutils on the runner.)"


@dataclass(frozen=True)
class Backtrace:
    lines: list[str]
    """Those that were given, with a line for each function below the frames that are known."""
    top: str = ""
    """The innermost function that is known, with its file and line."""


def files_under(patterns: Iterable[Path]) -> Iterator[Path]:
    for path in (path for pattern in patterns for path in globs.on_host(pattern)):
        yield path
        for folder, _, names in os.walk(path):
            yield from (Path(folder, name) for name in names)


def symbolize(lines: Sequence[str], pushed: dict[str, Path], others: Iterable[Path]) -> Backtrace:
    """`pushed` are the files that the device got, by their names there."""
    frames = {line: frame for line in lines if (frame := frame_in(line)) and frame.address}
    names = {frame.name + suffix for frame in frames.values() for suffix in _SUFFIXES}
    unstripped = [path for path in others if path.name in names] if frames else []
    by_file: dict[tuple[Path, ...], list[Frame]] = {}
    for frame in frames.values():
        if files := _files_of(frame, pushed.get(frame.name), unstripped):
            by_file.setdefault(files, []).append(frame)
    if by_file and not _tool():
        return Backtrace([*lines, _NO_TOOL])
    known: dict[Frame, list[str]] = {}
    for files, wanted in by_file.items():
        known |= max((_look_up(file, wanted) for file in files), key=_detail)
    shown, top = [], ""
    for line in lines:
        functions = known.get(frames[line], []) if line in frames else []
        shown += [line, *(f"        in {function}" for function in functions)]
        top = top or next(iter(functions), "")
    return Backtrace(shown, top)


def _files_of(frame: Frame, pushed: Path | None, unstripped: list[Path]) -> tuple[Path, ...]:
    """Another build would name the wrong function, so a build id must agree where one is known."""
    if frame.is_the_systems and not frame.build_id:
        return ()
    named = [path for path in unstripped if path.name.removeprefix(frame.name) in _SUFFIXES]
    files = [*([pushed] if pushed else []), *named]
    if build_id := frame.build_id or (_build_id(pushed) if pushed else ""):
        return tuple(file for file in files if _build_id(file) == build_id)
    return tuple(files) if len(named) < 2 else tuple(files[: bool(pushed)])


def _build_id(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        head = file.read(limits.MIB)
        if head.startswith(b"\x7fELF") and (note := _BUILD_ID_NOTE.search(head)):
            return head[note.end() : note.end() + note[1][0]].hex()
    return ""


@cache
def _tool() -> str | None:
    """LLVM's reads the files of every processor, and the NDK has it."""
    roots = [Path(os.environ[name]) for name in _NDK_VARIABLES if os.environ.get(name)]
    folders = [str(path) for root in roots for path in root.glob("toolchains/llvm/prebuilt/*/bin")]
    path = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)])
    return next(filter(None, (shutil.which(name, path=path) for name in _TOOLS)), None)


def _look_up(file: Path, frames: list[Frame]) -> dict[Frame, list[str]]:
    """A frame has several functions where they were inlined."""
    words = [str(_tool()), "-a", "-f", "-i", "-C", "-e", str(file.absolute())]
    words += [hex(frame.address or 0) for frame in frames]
    offline = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
    try:
        said = subprocess.run(words, capture_output=True, timeout=_TOOL_SECONDS, env=offline).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    answers = re.split(r"(?m)^0x[0-9a-f]+\n", said.decode(errors="replace"))[1:]
    return dict(zip(frames, (list(_functions(each)) for each in answers), strict=False))


def _functions(answer: str) -> Iterator[str]:
    lines = answer.splitlines()
    for function, place in zip(lines[::2], lines[1::2], strict=False):
        source = re.match(r"(?:.*/)?([^/]+:[1-9]\d*)", place)
        if function != "??":
            yield one_line(function, 200) + (f" at {one_line(source[1], 100)}" if source else "")


def _detail(found: dict[Frame, list[str]]) -> tuple[int, int]:
    functions = [function for each in found.values() for function in each]
    return sum(" at " in function for function in functions), len(functions)
