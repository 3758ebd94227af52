"""Builds a `Document` from PyYAML's events, so that scalars stay text and limits apply early."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import yaml

from mlbench.base import limits
from mlbench.base.scalar import Scalar, is_null
from mlbench.base.text import read_text
from mlbench.manifest.document import Document, Items, Mapping, MistakeLog, shown_path
from mlbench.manifest.mistakes import ManifestError, Mistake
from mlbench.results.check import Place

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_JSON_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.I)
_ODD_SPACE = re.compile("(:|^ *-)[\u00a0\u202f\u3000]")
_TOO_DEEP = f"nested past the limit of {limits.YAML_DEPTH} levels. Flatten it."
_SYNTAX_HINTS = (
    (r"^\s*\t", "Indent with spaces, not tabs."),
    ("^\\s*[\u00a0\u3000]", "Indent with plain spaces; this line starts with another kind."),
    (r"^```", "Remove the Markdown fences around it."),
    (r"^(<{7}|={7}|>{7})", "Resolve the merge conflict."),
    (r"""[\[{,:]\s*[^\s"']*\$\{\{.*[\]}]\s*$""", "Inside […] or {…}, put ${{ }} in quotes."),
    (r'"[^"]*\\', "A backslash is an escape in double quotes; use single quotes."),
    (r":\s+[^\s\"'\[{].*:(\s|$)", 'A value that holds ": " needs quotes, or a `|` block.'),
    (r"[:\-,\[]\s*\*", "A value that starts with * needs quotes."),
)


def read_yaml(path: Path, lines_before: int = 0) -> Document:
    text = read_text(path, limits.YAML_BYTES)
    return replace(parse_yaml(text, shown_path(path), lines_before), files=(path,))


def parse_yaml(text: str, name: str, lines_before: int = 0) -> Document:
    """Raises on what stops the reading. Repeated keys are left in the document's `mistakes`."""
    if text.lstrip().startswith("{"):  # JSON spells emoji in a way that YAML refuses
        text = _JSON_SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    document = Document(
        name, lines=text.split("\n"), parts=[(lines_before, name)] if lines_before else ()
    )
    mistakes = MistakeLog(document)
    try:
        data = _Composer(mistakes, yaml.parse(text, Loader=_LOADER), lines_before).compose()
    except yaml.MarkedYAMLError as error:
        raise ManifestError([*mistakes, _syntax_mistake(error, document)]) from None
    except yaml.reader.ReaderError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        at = found.start() if found else 0
        place = Place(
            file=name, line=text.count("\n", 0, at) + 1, column=at - text.rfind("\n", 0, at)
        )
        message = f"the control character {text[at]!a} is not allowed in YAML. Remove it."
        raise ManifestError([Mistake(place, message)]) from None
    return replace(document, data=data, mistakes=tuple(mistakes))


def _syntax_mistake(error: yaml.MarkedYAMLError, document: Document) -> Mistake:
    mark = error.problem_mark or error.context_mark
    row, column = (mark.line, mark.column) if mark else (0, 0)
    line = "".join(document.lines[row : row + 1])[:500]
    hint = next(
        (hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, line)),
        "Check the indentation, quotes and brackets.",
    )
    for near in range(min(row, len(document.lines) - 1), max(row - 3, -1), -1):
        if _ODD_SPACE.search(document.lines[near]):  # YAML notices it only a line or two later
            hint = f"Line {near + 1} has a no-break or wide space where a plain one belongs."
    context = ""
    if error.context and error.context_mark and error.context_mark.line != row:
        context = f" {error.context} from line {error.context_mark.line + 1}"
    place = Place(file=document.name, line=row + 1, column=column + 1)
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and meets its own limit first
        return Mistake(place, _TOO_DEEP)
    return Mistake(place, f"not valid YAML: {error.problem}{context}. {hint}")


class _Composer:
    def __init__(self, mistakes: MistakeLog, events: Iterator[Any], lines_before: int) -> None:
        self.lines_before = lines_before
        self.mistakes = mistakes
        self.events = events
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # node, size, height
        self.nodes = 0
        self.deepest = 0

    def compose(self) -> Any:
        data = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self.events), depth=1)
                if is_null(node):
                    continue
                if data is not None:
                    self._refuse(event, "a second YAML document starts here. Keep only one.")
                data = node
        return data

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self._refuse(
                    event,
                    f"*{event.anchor} names no anchor that ends before it. "
                    "Define the anchor first, or quote the value.",
                )
            node, size, height = self.anchors[event.anchor]
            self._count(event, size, depth + height)
            return node
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            self._refuse(event, f"the tag {event.tag} is not supported. Quote the value.")
        nodes_before, deepest_before, self.deepest = self.nodes, self.deepest, depth
        self._count(event, 1, depth)
        node = self._content(event, depth)
        node.line = self.lines_before + event.start_mark.line + 1
        node.column = event.start_mark.column + 1
        if event.anchor:
            self.anchors[event.anchor] = (node, self.nodes - nodes_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def _content(self, event: Any, depth: int) -> Scalar | Items | Mapping:
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                self._refuse(event, "a value cannot hold a NUL character. Remove it.")
            return Scalar(event.value, not event.style and event.tag != "tag:yaml.org,2002:str")
        children = []
        while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
            children.append(self._node(child, depth + 1))
        if isinstance(event, yaml.SequenceStartEvent):
            return Items(children)
        return self._mapping(children[::2], children[1::2])

    def _mapping(self, keys: list[Any], values: list[Any]) -> Mapping:
        own: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        merged: dict[str, Any] = {}
        for key, value in zip(keys, values, strict=True):
            if not isinstance(key, Scalar):
                self.mistakes.add("a key must be text. Put {{ }} or […] in quotes.", key)
            elif key == "<<" and key.plain:
                for source in value if isinstance(value, list) else [value]:
                    if isinstance(source, dict):
                        merged |= {name: source[name] for name in source if name not in merged}
                    else:
                        self.mistakes.add("<< merges mappings only. Write `<<: *name`.", key)
            elif key in own:
                message = f'the key "{key}" is repeated from line {first_lines[key]}. Keep one.'
                self.mistakes.add(message, key)
            else:
                own[key], first_lines[key] = value, key.line - self.lines_before
        return Mapping({key: value for key, value in merged.items() if key not in own} | own)

    def _count(self, event: Any, nodes: int, depth: int) -> None:
        self.nodes += nodes
        self.deepest = max(self.deepest, depth)
        if depth > limits.YAML_DEPTH:
            self._refuse(event, _TOO_DEEP)
        if self.nodes > limits.YAML_NODES:
            self._refuse(
                event,
                f"more values than the limit of {limits.YAML_NODES:,}, with aliases expanded. "
                "Use a matrix, or split the file.",
            )

    def _refuse(self, event: Any, message: str) -> NoReturn:
        mark = event.start_mark
        place = Place(file=self.mistakes.document.name, line=mark.line + 1, column=mark.column + 1)
        raise ManifestError([*self.mistakes, Mistake(place, message)])
