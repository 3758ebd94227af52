"""The output folder. A run replaces what mlbench wrote there before, and nothing else."""

import fcntl
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.files import remove_tree, reserve_space
from mlbench.base.output_folder import BASELINE, INDEX, RESERVE, RETIRED
from mlbench.base.output_folder import CASES as CASES
from mlbench.base.output_folder import NEEDS as NEEDS
from mlbench.base.secrets import masker
from mlbench.base.text import plural
from mlbench.results.run import CaseResult, RunResult
from mlbench.results.secrets import withhold
from mlbench.results.store import JOURNAL, RESULTS, Journal, read_results, write_results

DEFAULT_OUT = Path("mlbench-results")
FILES = "files"
LOG = "log.txt"
_OWN_FILES = (RESULTS, JOURNAL, "junit.xml", "report.html", "summary.md", RESERVE)


@contextmanager
def _locked(path: Path) -> Iterator[TextIO]:
    with (path / INDEX).open("a+", encoding="utf-8", errors="replace") as index:
        try:
            fcntl.flock(index, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another mlbench is writing to {path}.", "Wait for it, or choose another --out."
            ) from None
        except OSError:
            pass  # a network file system without locks
        yield index


def retire(path: Path) -> None:
    """Takes an earlier run's verdict away, so that it cannot pass for that of a refused run.

    Its results stay under another name until a run ends, as they may be a baseline.
    """
    if not os.path.isfile(path / INDEX):
        try:
            read_results(path / RESULTS)
        except InputError:
            return  # what lies there is the user's
    with _locked(path):
        if (path / JOURNAL).exists() and not (path / RESULTS).exists():
            with suppress(InputError, OSError):
                write_results(read_results(path), path)
        with suppress(FileNotFoundError):
            (path / RESULTS).replace(path / RETIRED)
        for name in _OWN_FILES:
            (path / name).unlink(missing_ok=True)


def retire_if_green(path: Path) -> None:
    """Red results mislead nobody, and a rerun may still need them."""
    with suppress(InputError, OSError):
        if not read_results(path).exit_code:
            retire(path)


@contextmanager
def claimed(path: Path, kept: Collection[str] = ()) -> Iterator["OutputFolder"]:
    """The folder, locked, and emptied of an earlier run but for the case folders in `kept`."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}.", "Choose another --out.") from None
    with _locked(path) as index:
        for name in (*_OWN_FILES, BASELINE):
            (path / name).unlink(missing_ok=True)
        remove_tree(path / NEEDS)
        index.seek(0)
        for name in filter(is_folder_name, index.read().split("\n")):
            if name not in kept:
                remove_tree(path / CASES / name)
        index.truncate(0)
        index.writelines(f"{name}\n" for name in kept)
        index.flush()
        yield OutputFolder(path)


def is_folder_name(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and name.isprintable()


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal: Journal | None = None
        self._secrets = masker()
        self.warnings: list[str] = []

    def claim_cases(self, names: Sequence[str]) -> None:
        cases = self.path / CASES
        for name in set(names) & set(os.listdir(cases) if cases.is_dir() else ()):
            if not (cases / name / LOG).exists():
                raise InputError(
                    f"{cases / name} is in the way, and mlbench did not write it.",
                    "Move it, or choose another --out.",
                )
            remove_tree(cases / name)
        with (self.path / INDEX).open("a", encoding="utf-8") as index:
            index.writelines(f"{name}\n" for name in names)

    def begin(self, unfinished: RunResult) -> None:
        """Sets room aside for the results and reports, in case the cases fill the disk."""
        room = 256 * limits.KIB + 4 * limits.KIB * len(unfinished.cases)
        self._journal = Journal(self.path, unfinished, room)
        with suppress(OSError), (self.path / RESERVE).open("wb") as reserve:
            reserve_space(reserve.fileno(), 4 * room)

    def record(self, case: CaseResult) -> None:
        assert self._journal is not None
        with suppress(OSError):  # first, so that a case in the journal has been searched
            if case.dir and (names := withhold(self.path / case.dir, self._secrets)):
                self.warnings.append(
                    f"{case.id}: the artifact leaves out {plural(len(names), 'file')} with a "
                    f"secret: {', '.join(names[:5])}{', …' if names[5:] else ''}"
                )
        self._journal.add(case)

    def end(self, result: RunResult) -> Path:
        """Writes results.json and returns its folder, which is another if this one is full."""
        folder = self.path
        try:
            (folder / RESERVE).unlink(missing_ok=True)
            (folder / RETIRED).unlink(missing_ok=True)
            remove_tree(folder / NEEDS)
            write_results(result, folder)
        except OSError:
            folder = Path(tempfile.mkdtemp(prefix="mlbench-results-"))
            write_results(result, folder)
        else:
            if self._journal:
                self._journal.discard()
        return folder
