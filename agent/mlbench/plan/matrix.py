"""Expands a matrix into cells. `include` and `exclude` work as in GitHub Actions."""

import itertools
import math
import os
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlbench.base import globs, limits
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.text import read_text
from mlbench.manifest.document import Document
from mlbench.manifest.expressions import Named, holds_unresolved

_SOURCES = ("glob", "list")


@dataclass(frozen=True)
class Cell:
    values: dict[str, Any]
    named_by: tuple[str, ...]
    """The keys in its id. Those that `include` only adds are not, so that ids stay stable."""


def label(value: Any) -> str:
    if isinstance(value, dict):
        return label(value.get("name", list(value.values())))
    if isinstance(value, list | tuple):
        return "+".join(map(label, value))
    return value.label if isinstance(value, Named) else str(value)


def frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, frozen(item)) for key, item in value.items())
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else label(value)


def expand(matrix: Any, root: Path, document: Document, anchor: Any) -> list[Cell] | None:
    """The cells, or None after a mistake."""
    if not matrix:
        return [Cell({}, ())]
    if holds_unresolved(matrix):
        return None
    before = len(document.mistakes)
    cells = _Expansion(root, document, anchor).cells(matrix)
    return cells if len(document.mistakes) == before else None


@dataclass(frozen=True)
class _Expansion:
    root: Path
    document: Document
    anchor: Any

    def _mistake(self, message: str, *nodes: Any) -> list[Any]:
        self.document.mistake(message, *nodes, self.anchor)
        return []

    def cells(self, matrix: Any) -> list[Cell]:
        if not isinstance(matrix, dict):
            return self._mistake('"matrix" must be a mapping, such as {model: [a, b]}.', matrix)
        axes = {
            key: self._axis(key, values)
            for key, values in matrix.items()
            if key not in ("include", "exclude")
        }
        excluded, included = (self._entries(matrix, key) for key in ("exclude", "include"))
        for key in (key for entry in excluded for key in entry if key not in axes):
            self._mistake(f'"{key}" is not a key of this matrix. {did_you_mean(key, axes)}', key)
        if (count := math.prod(map(len, axes.values()))) > limits.CASES:
            return self._mistake(
                f"this matrix has {count:,} cells, past the limit of {limits.CASES:,}. Split it."
            )
        keys = tuple(axes)
        product = itertools.product(*axes.values()) if axes else ()
        cells = [Cell(dict(zip(keys, values, strict=True)), keys) for values in product]
        for entry in excluded:
            cells = [cell for cell in cells if not _agrees(cell.values, entry)]
        added = [Cell(dict(entry), tuple(entry)) for entry in included if not _extend(cells, entry)]
        if not cells and not added and count:
            return self._mistake("nothing is left of this matrix. Use `skip` to leave a stage out.")
        return cells + added

    def _entries(self, matrix: dict[str, Any], key: str) -> list[dict[str, Any]]:
        entries = matrix.get(key) or []
        entries = [entries] if isinstance(entries, dict) else entries
        if isinstance(entries, list) and all(isinstance(one, dict) and one for one in entries):
            return entries
        written_key = next(name for name in matrix if name == key)
        return self._mistake(f'"{key}" must be a list such as [{{model: a}}].', written_key)

    def _axis(self, key: str, values: Any) -> list[Any]:
        if isinstance(values, dict):
            return self._from_source(key, values)
        if values in ([], ""):
            return self._mistake(f'matrix key "{key}" has no values. Add one, or use `skip`.', key)
        return values if isinstance(values, list) else [values]

    def _from_source(self, key: str, source: dict[str, Any]) -> list[Any]:
        kind, path = next(iter(source.items()), ("", None))
        if len(source) != 1 or kind not in _SOURCES or not isinstance(path, str):
            return self._mistake(
                f'matrix key "{key}" must be a list, {{glob: PATTERN}} or {{list: FILE}}.', key
            )
        try:
            values = _globbed(self.root, path) if kind == "glob" else _listed(self.root / path)
        except InputError as error:
            return self._mistake(str(error), path, key)
        return values or self._mistake(
            f'"{path}" gives no values. Paths start at the manifest\'s folder.', path, key
        )


def _agrees(values: dict[str, Any], entry: dict[str, Any]) -> bool:
    """A mapping in the entry may give only some keys, and a name stands for its mapping."""
    for key, wanted in entry.items():
        have = values.get(key)
        if isinstance(have, dict) and isinstance(wanted, dict):
            if not _agrees(have, wanted):
                return False
        elif have is None or (have != wanted and label(have) != wanted):
            return False
    return True


def _extend(cells: list[Cell], entry: dict[str, Any]) -> bool:
    """Adds the entry's other keys to each cell whose own values it repeats."""
    own = {key: value for key, value in entry.items() if cells and key in cells[0].named_by}
    fitting = [cell for cell in cells if _agrees(cell.values, own)]
    for cell in fitting:
        cell.values.update({key: value for key, value in entry.items() if key not in own})
    return bool(fitting)


def _globbed(root: Path, pattern: str) -> list[Named]:
    paths = globs.on_host(root / pattern)
    names_differ = len({path.name for path in paths}) == len(paths)
    values = []
    for path in paths:
        text = str(path) if os.path.isabs(pattern) else os.path.relpath(path, root)
        shown = path.name if names_differ else os.path.relpath(path, root)
        values.append(Named(text, shown, path=text, name=path.name, stem=path.stem))
    return values


def _listed(path: Path) -> list[Named]:
    values = []
    for line in read_text(path, limits.LIST_FILE_BYTES).split("\n"):
        if words := list(itertools.takewhile(lambda word: word[0] != "#", line.split())):
            values.append(Named(words[0], " ".join(words), name=words[0], args=words[1:]))
    return values
