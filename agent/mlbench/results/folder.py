"""The output folder. A run replaces what mlbench wrote there before, and nothing else."""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.files import remove_tree, reserve_space
from mlbench.results.run import CaseResult, RunResult
from mlbench.results.store import JOURNAL, RESULTS, Journal, write_results

DEFAULT_OUT = Path("mlbench-results")
CASES = "cases"
FILES = "files"
LOG = "log.txt"
NEEDS = ".needs"
_INDEX = ".mlbench"  # names the case folders that are ours; a live run keeps it locked
_RESERVE = ".reserve"
_OWN_FILES = (RESULTS, JOURNAL, "junit.xml", "report.html", "summary.md", _RESERVE)


@contextmanager
def claimed(path: Path) -> Iterator["OutputFolder"]:
    """The folder, emptied of an earlier run and locked against another."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}.", "Choose another --out.") from None
    with (path / _INDEX).open("a+", encoding="utf-8", errors="replace") as index:
        try:
            fcntl.flock(index, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another mlbench is writing to {path}.", "Wait for it, or choose another --out."
            ) from None
        except OSError:
            pass  # a network file system without locks
        for name in _OWN_FILES:
            (path / name).unlink(missing_ok=True)
        remove_tree(path / NEEDS)
        index.seek(0)
        for name in filter(is_folder_name, index.read().split("\n")):
            remove_tree(path / CASES / name)
        index.truncate(0)
        yield OutputFolder(path)


def is_folder_name(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and name.isprintable()


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal: Journal | None = None

    def claim_cases(self, names: Sequence[str]) -> None:
        cases = self.path / CASES
        for name in set(names) & set(os.listdir(cases) if cases.is_dir() else ()):
            if not (cases / name / LOG).exists():
                raise InputError(
                    f"{cases / name} is in the way, and mlbench did not write it.",
                    "Move it, or choose another --out.",
                )
            remove_tree(cases / name)
        with (self.path / _INDEX).open("a", encoding="utf-8") as index:
            index.writelines(f"{name}\n" for name in names)

    def begin(self, unfinished: RunResult) -> None:
        """Sets room aside for the results and reports, in case the cases fill the disk."""
        room = 256 * limits.KIB + 4 * limits.KIB * len(unfinished.cases)
        self._journal = Journal(self.path, unfinished, room)
        with suppress(OSError), (self.path / _RESERVE).open("wb") as reserve:
            reserve_space(reserve.fileno(), 4 * room)

    def record(self, case: CaseResult) -> None:
        assert self._journal is not None
        self._journal.add(case)

    def end(self, result: RunResult) -> Path:
        """Writes results.json and returns its folder, which is another if this one is full."""
        folder = self.path
        try:
            (folder / _RESERVE).unlink(missing_ok=True)
            remove_tree(folder / NEEDS)
            write_results(result, folder)
        except OSError:
            folder = Path(tempfile.mkdtemp(prefix="mlbench-results-"))
            write_results(result, folder)
        else:
            if self._journal:
                self._journal.discard()
        return folder
