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
        return any(case.of_base for case in self.cases)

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

    @property
    def of_base(self) -> bool:
        """It builds the base, or is the `base` cell of a stage that carries that build on."""
        if self.spec.paired:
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
    def pairs_with_base(self) -> bool:
        """Its base variant is the base revision's, which the change under test cannot mend."""
        if self.base is None:
            return False
        return self.base.checkout == BASE or any(group.has_base for group in self.needs)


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
