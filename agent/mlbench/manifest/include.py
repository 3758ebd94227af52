"""Joins a manifest with the files that its `include` names."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlbench.base import globs, limits
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.scalar import is_null
from mlbench.base.text import format_size
from mlbench.manifest.document import Document, MistakeLog, without_anchor_keys
from mlbench.manifest.mistakes import ManifestError
from mlbench.manifest.yaml import read_yaml

_KEYS = ("version", "name", "include", "vars", "env", "secrets", "stages")
_Definition = tuple[str, Any, Any]
"""`vars` or `env`, a name, and its value."""


def with_includes(document: Document, root: Path) -> Document:
    """One document, whose nodes still point into their own files. Each file is read once."""
    if not isinstance(document.data, dict) or "include" not in document.data:
        return document
    joiner = _Joiner(document)
    folder = document.files[0].parent if document.files else root
    joiner.refuse_rivals(joiner.add(document.data, folder, depth=0))
    own = {key: value for key, value in document.data.items() if key != "include"}
    return replace(
        joiner.mistakes.document, data=own | joiner.data, mistakes=tuple(joiner.mistakes)
    )


class _Joiner:
    def __init__(self, document: Document) -> None:
        self.mistakes = MistakeLog(document)
        self.data: dict[str, Any] = {"vars": {}, "env": {}, "secrets": [], "stages": {}}
        self._seen = {path.resolve() for path in document.files}
        self._bytes = 0

    def add(self, data: dict[str, Any], folder: Path, depth: int) -> list[_Definition]:
        """What a file includes comes first, so that its own `vars` and `env` win.

        Returns the definitions that no including file has replaced so far.
        """
        standing: list[_Definition] = []
        for path, node in self._included(data.get("include"), folder):
            if path.resolve() not in self._seen:
                self._seen.add(path.resolve())
                standing += self.add(self._read(path, node, depth), path.parent, depth + 1)
        self.data["secrets"] += _as_list(data.get("secrets"))
        for key in ("vars", "env", "stages"):
            if not isinstance(section := data.get(key, {}), dict):
                if not is_null(section):
                    self.mistakes.add(f'"{key}" must be a mapping of keys to values.', section)
                continue
            for name in section.keys() & self.data[key].keys() if key == "stages" else ():
                first, second = (next(n for n in s if n == name) for s in (self.data[key], section))
                place = self.mistakes.document.place(first)
                self.mistakes.add(f'the stage "{name}" is also at {place}. Rename one.', second)
            self.data[key] |= section
            if key != "stages":
                standing = [each for each in standing if each[0] != key or each[1] not in section]
                standing += [(key, name, value) for name, value in section.items()]
        return standing

    def refuse_rivals(self, standing: list[_Definition]) -> None:
        """All stages share one value, so the stages of one file would get the other's."""
        first: dict[tuple[str, str], tuple[Any, Any]] = {}
        for key, name, value in standing:
            other, its_value = first.setdefault((key, name), (name, value))
            if value != its_value:
                self.mistakes.add(
                    f"{key}.{name} has another value at {self.mistakes.document.place(other)}. "
                    "Move each into its stages, or choose one in the file that includes both.",
                    name,
                )

    def _included(self, written: Any, folder: Path) -> Iterator[tuple[Path, Any]]:
        for node in _as_list(written):
            if not isinstance(node, str) or "${{" in node:
                self.mistakes.add("`include` takes paths and globs, with no expression.", node)
            elif found := globs.on_host(folder / node):
                yield from ((path, node) for path in found)
            else:
                self.mistakes.add(
                    f'the included file "{node}" does not exist. Paths start at this file.',
                    node,
                )

    def _read(self, path: Path, node: Any, depth: int) -> dict[str, Any]:
        self._bytes += path.stat().st_size
        if depth >= limits.YAML_DEPTH or self._bytes > limits.YAML_BYTES:
            limit = f"{limits.YAML_DEPTH} levels or {format_size(limits.YAML_BYTES)}"
            self.mistakes.add(f"the included files pass the limit of {limit}. Trim them.", node)
            return {}
        whole = self.mistakes.document
        try:
            part = read_yaml(path, lines_before=len(whole.lines))
        except ManifestError as error:
            self.mistakes += error.mistakes
            return {}
        except InputError as error:
            self.mistakes.add(str(error), node)
            return {}
        self.mistakes += part.mistakes
        self.mistakes.document = replace(
            whole,
            lines=[*whole.lines, *part.lines],
            files=(*whole.files, path),
            parts=(*whole.parts, *part.parts),
        )
        if not part.data:  # its stages would go missing without a word
            self.mistakes.add(f"{part.name} is empty. Fill it in, or do not include it.", node)
        if not isinstance(data := without_anchor_keys(part.data), dict):
            self.mistakes.add("an included file must be a mapping, as a manifest is.", part.data)
            return {}
        for key in data.keys() - set(_KEYS):
            self.mistakes.add(f'unknown key "{key}". {did_you_mean(key, _KEYS)}', key)
        if data.get("version", "1") != "1":
            self.mistakes.add("this version is unknown. Write `version: 1`.", data["version"])
        return data


def _as_list(written: Any) -> list[Any]:
    if written is None or is_null(written):
        return []
    return written if isinstance(written, list) else [written]
