"""A parsed YAML file whose nodes know where they stand."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlbench.manifest.mistakes import Mistake
from mlbench.results.check import Place

KeyPath = Sequence[str | int]


class Mapping(dict[str, Any]):
    line = 0
    column = 0


class Items(list[Any]):
    line = 0
    column = 0


@dataclass(frozen=True)
class Document:
    """Scalars are `Scalar`s. Nodes made by a program have no position, and borrow a parent's."""

    name: str
    data: Any = None
    lines: Sequence[str] = ()
    mistakes: Sequence[Mistake] = ()
    """Those that did not stop the reading, such as a repeated key."""
    files: Sequence[Path] = ()
    """Those that it was read from."""
    parts: Sequence[tuple[int, str]] = ()
    """Each included file's name, after the count of lines before it. Nodes count lines through."""

    def place(self, *nodes: Any) -> Place:
        """The position of the first node that has one."""
        for node in nodes:
            if getattr(node, "line", 0):
                return self._at(node.line, node.column)
        return Place(file=self.name)

    def _at(self, line: int, column: int) -> Place:
        before, name = max((part for part in self.parts if part[0] < line), default=(0, self.name))
        return Place(file=name, line=line - before, column=column)

    def place_within(self, node: Any, text: str) -> Place | None:
        """Where some text of a scalar stands, which may be many lines below the scalar's start."""
        start = getattr(node, "line", 0)
        if start:
            for row in range(start, min(start + len(node), len(self.lines)) + 1):
                column = self.lines[row - 1].find(text, node.column - 1 if row == start else 0)
                if column >= 0:
                    return self._at(row, column + 1)
        return None


class MistakeLog(list[Mistake]):
    """What one pass over a document finds wrong, so that all is reported at once."""

    def __init__(self, document: Document) -> None:
        super().__init__(document.mistakes)
        self.document = document

    def add(self, message: str, *nodes: Any) -> None:
        self.append(Mistake(self.document.place(*nodes), message))


def trail(node: Any, path: KeyPath) -> list[Any]:
    """The values and keys along a path, innermost first. Steps that are not there are left out."""
    passed = [node]
    for step in path:
        if isinstance(node, dict) and step in node:
            passed += [next(key for key in node if key == step), node := node[step]]
        elif isinstance(node, list) and isinstance(step, int) and step < len(node):
            passed.append(node := node[step])
    return passed[::-1]


def shown_path(path: Path) -> str:
    """From the current folder; in a workflow, from the checkout, as annotations need."""
    workspace = os.environ.get("GITHUB_WORKSPACE")
    base = Path(workspace or ".").resolve()
    whole = path.parent.resolve() / path.name
    if not whole.is_relative_to(base):
        return str(whole)
    if workspace:  # actions/checkout can put the repository in a subfolder
        inwards = (folder for folder in reversed(whole.parents) if folder.is_relative_to(base))
        base = next((folder for folder in inwards if (folder / ".git").exists()), base)
    return str(whole.relative_to(base))


def without_anchor_keys(data: Any) -> Any:
    """A top-level key that starts with `x-` is only a place for anchors."""
    if not isinstance(data, dict):
        return data or {}
    return {key: value for key, value in data.items() if not key.startswith("x-")}
