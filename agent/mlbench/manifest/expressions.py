"""`${{ }}` expressions: a path such as `matrix.model.path`, with `|| 'a default'`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mlbench.base import limits
from mlbench.base.errors import did_you_mean
from mlbench.base.scalar import is_null
from mlbench.base.text import format_size

_QUOTED = r"'(?:[^']|'')*'"
_STEP = re.compile(rf"\.([\w/-]+)|\[(\d+)\]|\[({_QUOTED})\]")
_TERM = re.compile(
    rf"\s*(?:(?P<text>{_QUOTED})|(?P<number>-?\d[\w.+-]*)"
    rf"|(?P<name>[A-Za-z_]\w*)(?P<steps>(?:{_STEP.pattern})*))\s*(?P<end>\|\||\}}\}})"
)


class ExpressionError(Exception):
    """The message names the cause and the fix."""


class Undefined(ExpressionError):
    """What `||` passes over."""


class UnsetVariable(Undefined):
    """It matters only if the case that uses the variable is run."""


class AlreadyReported(ExpressionError):
    """It depends on something whose own mistake has been reported."""


class Unresolved(str):
    """Stands for a value whose expression failed."""

    error: ExpressionError = AlreadyReported()


class Named(str):
    """Text that also has fields, such as a file's path with its `name` and `stem`."""

    fields: Mapping[str, Any]
    label: str

    def __new__(cls, text: str, label: str, **fields: Any) -> "Named":
        named = super().__new__(cls, text)
        named.label, named.fields = label, fields
        return named


class Lookup(ABC):
    """A context whose values are worked out when they are asked for."""

    @abstractmethod
    def get(self, key: str) -> Any: ...


@dataclass(frozen=True)
class Expression:
    source: str
    terms: tuple[str | tuple[str, ...], ...]
    """Literal text, or a path."""

    def value(self, scope: Mapping[str, Any]) -> Any:
        for term in self.terms[:-1]:
            try:
                if (value := _evaluate(term, scope)) != "" and not is_null(value):
                    return value
            except Undefined:
                continue
        return _evaluate(self.terms[-1], scope)

    def text(self, value: Any) -> str:
        if isinstance(value, dict):
            keys = ", ".join(value) or "none"
            raise ExpressionError(f"{self.source} is a mapping. Pick one of its keys: {keys}.")
        return " ".join(map(self.text, value)) if isinstance(value, list | tuple) else str(value)


@lru_cache(maxsize=4096)
def split(text: str) -> tuple[tuple[str, ...], tuple[Expression, ...]]:
    """The literal pieces of a text, and the expressions between them."""
    literals, expressions, at = [], [], 0
    while (start := text.find("${{", at)) >= 0:
        literals.append(text[at:start])
        terms, at = _terms(text, start)
        expressions.append(Expression(text[start:at], terms))
    return (*literals, text[at:]), tuple(expressions)


def _terms(text: str, start: int) -> tuple[tuple[str | tuple[str, ...], ...], int]:
    terms: list[str | tuple[str, ...]] = []
    at = start + len("${{")
    while match := _TERM.match(text, at):
        if match["name"]:
            steps = _STEP.findall(match["steps"])
            terms.append((match["name"], *(a or b or _unquote(c) for a, b, c in steps)))
        else:
            terms.append(match["number"] or _unquote(match["text"]))
        at = match.end()
        if match["end"] == "}}":
            return tuple(terms), at
    shown = text[start:].partition("}}")
    raise ExpressionError(
        f"cannot read {(shown[0] + shown[1])[:60]}. "
        "Write a form such as ${{ matrix.model }} or ${{ env.HOME || 'a default' }}."
    )


def _unquote(quoted: str) -> str:
    return quoted[1:-1].replace("''", "'")


def _evaluate(term: str | tuple[str, ...], scope: Mapping[str, Any]) -> Any:
    if isinstance(term, str):
        return term
    if term[0] not in scope:
        hint = did_you_mean(term[0], scope)
        raise ExpressionError(f'unknown variable "{".".join(term)}". {hint}')
    value = scope[term[0]]
    for depth, key in enumerate(term[1:], start=1):
        if isinstance(value, Unresolved):
            break
        if isinstance(value, Lookup):
            value = value.get(key)
            continue
        members = _members(value)
        if key not in members:
            parent = ".".join(term[:depth])
            hint = did_you_mean(key, members) or f'"{parent}" has no keys here; define it there.'
            raise Undefined(f'unknown variable "{parent}.{key}". {hint}')
        value = members[key]
    if isinstance(value, Unresolved):
        raise value.error.with_traceback(None)
    if isinstance(value, Lookup):
        raise ExpressionError(f'"{".".join(term)}" is not a value. Add a dot and a key.')
    return value


def _members(value: Any) -> Mapping[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return {str(index): item for index, item in enumerate(value)}
    return value.fields if isinstance(value, Named) else {}


def fill(text: str, scope: Mapping[str, Any]) -> Any:
    """The text with its expressions filled in. A lone expression keeps its value's shape."""
    literals, expressions = split(text)
    if literals == ("", ""):
        value = expressions[0].value(scope)
        # As plain text, an empty `--set limit=` is refused where it would have dropped a key.
        return str(value) if is_null(value) else value
    pieces = [literals[0]]
    for expression, literal in zip(expressions, literals[1:], strict=True):
        pieces += [expression.text(expression.value(scope)), literal]
    if sum(map(len, pieces)) > limits.YAML_BYTES:
        raise ExpressionError(
            f"this value grows past the limit of {format_size(limits.YAML_BYTES)}. Shorten it."
        )
    return "".join(pieces)


def holds_unresolved(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_unresolved, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Unresolved)
