"""A plan, and the cases in it."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mlbench.checkout.names import BASE
from mlbench.manifest.document import Document, trail
from mlbench.manifest.mistakes import Mistake
from mlbench.manifest.model import Stage
from mlbench.results.check import Place


@dataclass(frozen=True)
class Source:
    """The text of a stage, for pointing at it."""

    document: Document
    key: Any
    written: Any

    def place(self, *path: str | int) -> Place:
        return self.document.place(*trail(self.written, path)[:-1], self.key)


@dataclass(frozen=True, eq=False)
class Group:
    """The cases of one stage that a case waits for. Cases that wait for the same share one."""

    stage: str
    cases: tuple["Case", ...]

    @cached_property
    def has_base(self) -> bool:
        return bool(self.base_folders)

    @cached_property
    def base_folders(self) -> frozenset[str]:
        return frozenset(case.folder for case in self.cases if case.of_base)

    @cached_property
    def folders(self) -> frozenset[str]:
        return frozenset(case.folder for case in self.cases)

    @cached_property
    def base_keys(self) -> frozenset[str]:
        return frozenset(key for case in self.cases for key in case.base_keys)


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    id: str
    stage: str
    matrix: Mapping[str, str]
    """Each value as the id shows it."""
    cell: Mapping[str, Hashable]
    """Each value whole, for joining `needs`."""
    spec: Stage
    """With `paired`, the candidate."""
    base: Stage | None
    needs: tuple[Group, ...]
    gathered: Mapping[Path, Group]
    """The `needs.X.dirs` folders that it uses."""
    folder: str
    """Its name under `cases/`."""
    source: Source
    unset: tuple[Mistake, ...] = ()
    """Environment variables without which it cannot run."""
    reads: tuple[str, ...] = ()
    """Paths and globs that planning it may have read: a matrix's lists, a recipe's inputs."""
    globs: tuple[str, ...] = ()
    """Those of its matrix. A file that left one has no case, so its stage stands in."""
    origin: str = ""
    """For one of the cases that `each` makes, the id in the plan."""
    missing_base: str = ""
    """Why it runs with nothing to compare with."""
    is_needed: bool = False
    """Another stage needs its stage."""
    varied: frozenset[str] = frozenset()
    """The keys of its matrix that have several values."""

    @property
    def of_base(self) -> bool:
        """It builds the base, or is the `base` cell of a stage that carries that build on.

        One that feeds no stage and has no cell for another revision is a test of its own, as of
        the base's tests against today's library. To excuse it would be never to let it fail.
        """
        if self.spec.paired or not (self.is_needed or self.base_keys & self.varied):
            return False
        if self.spec.checkout:
            return self.spec.checkout == BASE
        return bool(self.base_keys)

    @property
    def base_keys(self) -> frozenset[str]:
        """The keys of its matrix that chose the base. A model's size may be "base" too."""
        keys = frozenset(key for key, value in self.matrix.items() if value == BASE)
        if self.spec.checkout:
            return keys & set(re.findall(r"[\w-]+", str(self.source.written.get("checkout"))))
        return keys and keys & {key for group in self.needs for key in group.base_keys}

    @property
    def pairs_need_base(self) -> bool:
        """It is paired and needs a build of the base, unless it names only that stage's others."""
        if self.base is None or not (builds := [each for each in self.needs if each.has_base]):
            return False
        sources = (push.source for push in self.base.push)
        named = _command_words(self.base) | _words(*sources)
        if any(named & group.base_folders for group in builds):
            return True
        return not any(named & group.folders for group in builds)

    @property
    def pairs_with_base(self) -> bool:
        """Its base variant is the base revision's, which the change under test cannot mend."""
        if self.base is None or self.base.checkout == BASE:
            return self.base is not None
        if not self.pairs_need_base:
            return False
        folders = {folder for group in self.needs for folder in group.base_folders}
        pushes = [push for push in self.base.push if _words(push.source) & folders]
        if not pushes or any(push not in self.spec.push for push in pushes):
            return True
        # Both variants get these files, so only its own words can show that it runs them.
        names = _words(*(f"{Path(push.source).name} {push.to or ''}" for push in pushes))
        own = _command_words(self.base) - _command_words(self.spec)
        return bool(own & {BASE, *folders, *names})


def _command_words(spec: Stage) -> set[str]:
    return _words(spec.run, *spec.env.values())


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"\w[\w.+-]*", " ".join(texts)))


@dataclass(frozen=True)
class Plan:
    name: str
    root: Path
    cases: tuple[Case, ...]
    """Each comes after all that it needs."""
    mistakes: tuple[Mistake, ...] = ()
    warnings: tuple[str, ...] = ()
    document: Document = field(default_factory=lambda: Document(""))
    """The manifest, with all that it includes."""
