"""Expands a matrix into cells. `include` and `exclude` work as in GitHub Actions."""

import itertools
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mlbench.base import globs, limits
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.scalar import is_null
from mlbench.base.text import read_text
from mlbench.manifest.document import Document, MistakeLog
from mlbench.manifest.expressions import Named, holds_unresolved

_SOURCES = ("glob", "list")
_ADJUSTERS = ("include", "exclude")
_LIST_WORD = re.compile(r'"([^"]+)"(?!\S)|#.*|(\S+)')


@dataclass(frozen=True)
class Cell:
    values: dict[str, Any]
    named_by: tuple[str, ...]
    """The keys in its id. Those that `include` only adds are not, so that ids stay stable."""
    unmatched: tuple[str, Any] | None = None
    """For an `include` entry that lacks some of the matrix's keys: a note on it, and its node."""
    reads: tuple[str, ...] = ()
    """The lists that it comes from, and the files that a glob found for it."""
    globs: tuple[str, ...] = ()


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


def expand(
    matrix: Any, root: Path, mistakes: MistakeLog, anchor: Any, declared: Any = None
) -> list[Cell] | None:
    """The cells, or None after a mistake. `declared` is the matrix as it is without `--set`."""
    if not matrix:
        return [Cell({}, ())]
    if holds_unresolved(matrix):
        return None
    before = len(mistakes)
    extending: list[dict[str, Any]] = []
    if declared and declared != matrix and not holds_unresolved(declared):
        _Expansion(root, MistakeLog(Document("")), anchor, extending).cells(declared)
    cells = _Expansion(root, mistakes, anchor, extending).cells(matrix)
    if len(mistakes) > before:
        return None
    sources = {
        key: axis
        for key, axis in matrix.items()
        if isinstance(axis, dict) and key not in _ADJUSTERS
    }
    if not sources:
        return cells
    patterns = tuple(source["glob"] for source in sources.values() if "glob" in source)
    return [replace(cell, reads=_read_for(cell, sources), globs=patterns) for cell in cells]


def _read_for(cell: Cell, sources: dict[str, dict[str, str]]) -> tuple[str, ...]:
    lists = [source["list"] for source in sources.values() if "list" in source]
    found = (cell.values.get(key) for key, source in sources.items() if "glob" in source)
    return (*lists, *(path for path in found if isinstance(path, str)))


@dataclass(frozen=True)
class _Expansion:
    root: Path
    mistakes: MistakeLog
    anchor: Any
    extending: list[dict[str, Any]]
    """The `include` entries that add keys to cells. They go when `--set` takes those cells away."""

    def _mistake(self, message: str, *nodes: Any) -> list[Any]:
        self.mistakes.add(message, *nodes, self.anchor)
        return []

    def cells(self, matrix: Any) -> list[Cell]:
        if not isinstance(matrix, dict):
            return self._mistake('"matrix" must be a mapping, such as {model: [a, b]}.', matrix)
        axes = {key: self._axis(key, matrix[key]) for key in matrix if key not in _ADJUSTERS}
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
        grid = _Grid(axes, cells)
        dropped = {position for entry in excluded for position in grid.agreeing(entry)}
        added = []
        for entry in included:
            fitting = grid.agreeing(entry) - dropped
            for position in fitting:
                cells[position].values.update({key: entry[key] for key in entry if key not in axes})
            if fitting:
                self.extending.append(entry)
            elif entry not in self.extending:
                added.append(Cell(dict(entry), tuple(entry), _unmatched(entry, axes)))
        cells = [cell for position, cell in enumerate(cells) if position not in dropped]
        if not cells and not added and count:
            return self._mistake("nothing is left of this matrix. Use `skip` to leave a stage out.")
        return cells + added

    def _entries(self, matrix: dict[str, Any], key: str) -> list[dict[str, Any]]:
        entries = [] if is_null(matrix.get(key)) else matrix.get(key) or []
        entries = [entries] if isinstance(entries, dict) else entries
        if isinstance(entries, list) and all(isinstance(one, dict) and one for one in entries):
            return entries
        written_key = next(name for name in matrix if name == key)
        return self._mistake(f'"{key}" must be a list such as [{{model: a}}].', written_key)

    def _axis(self, key: str, values: Any) -> list[Any]:
        if isinstance(values, dict):
            return self._from_source(key, values)
        if values in ([], "") or is_null(values):
            return self._mistake(f'matrix key "{key}" has no values. Add one, or use `skip`.', key)
        items = values if isinstance(values, list) else [values]
        if isinstance(items[0], dict) and (meant := get_close_matches(key, _ADJUSTERS, 1, 0.8)):
            return self._mistake(
                f'"{key}" would be a matrix key of its own. Did you mean "{meant[0]}"?', key
            )
        return items

    def _from_source(self, key: str, source: dict[str, Any]) -> list[Any]:
        kind, path = next(iter(source.items()), ("", None))
        if len(source) != 1 or kind not in _SOURCES or not isinstance(path, str) or not path:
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


class _Grid:
    """Finds the cells of an entry without trying each, since there may be one for every model."""

    def __init__(self, axes: dict[str, list[Any]], cells: list[Cell]) -> None:
        self._axes = axes
        self._cells = cells
        self._tables: dict[str, dict[str, set[int]]] = {}

    def agreeing(self, entry: dict[str, Any]) -> set[int]:
        own = {key: value for key, value in entry.items() if key in self._axes}
        named = [self._table(key)[value] for key, value in own.items() if isinstance(value, str)]
        tried = min(named, key=len) if named else range(len(self._cells))
        return {position for position in tried if _agrees(self._cells[position].values, own)}

    def _table(self, key: str) -> dict[str, set[int]]:
        if key not in self._tables:
            table = self._tables[key] = defaultdict(set)
            for position, cell in enumerate(self._cells):
                table[label(value := cell.values[key])].add(position)
                if isinstance(value, Named):
                    table[value].add(position)
        return self._tables[key]


def _unmatched(entry: dict[str, Any], axes: dict[str, list[Any]]) -> tuple[str, Any] | None:
    if axes.keys() <= entry.keys():
        return None
    lacking = ", ".join(key for key in axes if key not in entry)
    note = f"this `include` entry matches no cell, so it is a new one, which has no {lacking}."
    return note, next(iter(entry))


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
    values: list[Named] = []
    for number, line in enumerate(read_text(path, limits.LIST_FILE_BYTES).split("\n"), start=1):
        if "\0" in line:
            raise InputError(f"{path}:{number}: this is not text.", "Check the path.")
        if words := [quoted or bare for quoted, bare in _LIST_WORD.findall(line) if quoted or bare]:
            if len(values) == limits.CASES:
                raise InputError(
                    f"{path} has more lines than the limit of {limits.CASES:,}.", "Split it."
                )
            values.append(Named(words[0], " ".join(words), name=words[0], args=words[1:]))
    return values


def varied_keys(cells: Sequence[Cell]) -> frozenset[str]:
    values = {(key, label(cell.values[key])) for cell in cells for key in cell.named_by}
    return frozenset(key for key, count in Counter(key for key, _ in values).items() if count > 1)
