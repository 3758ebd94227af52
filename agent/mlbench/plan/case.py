"""A plan, and the cases in it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
