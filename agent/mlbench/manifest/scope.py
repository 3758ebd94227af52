"""The values that expressions can name, and the filling of whole trees with them."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mlbench.base import limits
from mlbench.base.secrets import without_tokens
from mlbench.base.text import format_size
from mlbench.manifest.device_values import DeviceLookup
from mlbench.manifest.document import MistakeLog
from mlbench.manifest.expressions import (
    AlreadyReported,
    ExpressionError,
    Lookup,
    Unresolved,
    UnsetVariable,
    fill,
    split,
)
from mlbench.manifest.mistakes import Mistake
from mlbench.manifest.script import fill_script
from mlbench.results.check import Place


class _Environment(Lookup):
    """The manifest's `env`, and behind it the runner's own."""

    def __init__(self, values: Mapping[str, Any], outer: "_Environment | None" = None) -> None:
        self.values = values
        self.outer = outer

    @cached_property
    def _inherited(self) -> dict[str, str]:
        return without_tokens(os.environ)

    def get(self, key: str) -> Any:
        if key in self.values:
            return self.values[key]
        if self.outer:
            return self.outer.get(key)
        if key in self._inherited:
            return self._inherited[key]
        if key in os.environ:
            raise ExpressionError(f"env.{key} holds a GitHub token, which never reaches a stage.")
        raise UnsetVariable(
            f'unknown variable "env.{key}". Set it, or give a default: '
            f"${{{{ env.{key} || 'value' }}}}."
        )


@dataclass(frozen=True)
class Scope:
    """Filling never raises: a mistake is noted, and an `Unresolved` takes the value's place."""

    mistakes: MistakeLog
    values: dict[str, Any]
    settings: Mapping[str, Any]
    """From `--set`; they win over all `vars`."""
    anchor: Any = None
    """The node to blame for text that has no position."""
    unset: list[Mistake] = field(default_factory=list)
    """Uses of environment variables that are not set."""

    @classmethod
    def at_top(cls, mistakes: MistakeLog, root: Path, settings: Mapping[str, Any]) -> "Scope":
        values = {
            "root": str(root),
            "python": sys.executable,
            "env": _Environment({}),
            "vars": dict(settings),
            "matrix": {},
            "device": DeviceLookup(),
        }
        return cls(mistakes, values, settings)

    def plus(self, **values: Any) -> "Scope":
        return Scope(self.mistakes, self.values | values, self.settings, self.anchor, [*self.unset])

    def with_vars(self, written: Any) -> "Scope":
        """Each variable can use those before it. One that is unset matters only where used."""
        if not isinstance(written, dict) or not written:
            return self
        known = dict(self.values["vars"])
        scope = self.plus(vars=known)
        for name, value in written.items():
            if name not in self.settings:
                known[name] = scope.fill(value)
                if limit := _limit_passed(known[name]):
                    self.mistakes.add(f"this grows past the limit of {limit}. Trim it.", name)
                    known[name] = Unresolved()
        return replace(scope, unset=[*self.unset])

    def with_env(self, written: Any) -> tuple["Scope", Any]:
        """The scope in which `env.NAME` also reads these variables, and their values."""
        if not isinstance(written, dict) or not written:
            return self, written or {}
        filled: dict[str, Any] = {}
        scope = self.plus(env=_Environment(filled, self.values["env"]))
        for name, value in written.items():
            filled[name] = scope.fill(value)
        return scope, filled

    def fill(self, node: Any) -> Any:
        """An item of a list that gives a list is spliced in."""
        if isinstance(node, str):
            return self._attempt(fill, node) if "${{" in node else node
        if isinstance(node, dict):
            return {key: self.fill(value) for key, value in node.items()}
        if isinstance(node, list | tuple):
            items = []
            for item in node:
                value = self.fill(item)
                items += value if isinstance(item, str) and isinstance(value, list) else [value]
            return items
        return node

    def fill_command(self, node: Any) -> Any:
        return self._attempt(fill_script, node) if isinstance(node, str) else self.fill(node)

    def _attempt(self, filler: Callable[[str, Mapping[str, Any]], Any], text: str) -> Any:
        try:
            return filler(text, self.values)
        except ExpressionError as error:
            unresolved = Unresolved(text)
            for expression_error, place in self._errors_in(text, error):
                if isinstance(expression_error, UnsetVariable):
                    unresolved.error = expression_error
                    self.unset.append(Mistake(place, str(expression_error)))
                elif not isinstance(expression_error, AlreadyReported):
                    self.mistakes.append(Mistake(place, str(expression_error)))
            return unresolved

    def _errors_in(self, text: str, first: ExpressionError) -> list[tuple[ExpressionError, Place]]:
        """Every expression of the text that fails, each with its own position."""
        place = self.mistakes.document.place(text, self.anchor)
        try:
            expressions = split(text)[1]
        except ExpressionError:
            expressions = ()
        errors = []
        for expression in expressions:
            try:
                expression.value(self.values)
            except ExpressionError as error:
                errors.append(
                    (error, self.mistakes.document.place_within(text, expression.source) or place)
                )
        return errors or [(first, place)]


def _limit_passed(value: Any) -> str | None:
    """Variables that are built from each other can outgrow the limits on the file."""
    level, values, characters = [value], 1, 0
    for _ in range(limits.YAML_DEPTH):
        below: list[Any] = []
        for node in level:
            if isinstance(node, dict | list):
                if (values := values + len(node)) > limits.YAML_NODES:
                    return f"{limits.YAML_NODES:,} values"
                below += node.values() if isinstance(node, dict) else node
            elif (
                isinstance(node, str) and (characters := characters + len(node)) > limits.YAML_BYTES
            ):
                return format_size(limits.YAML_BYTES)
        if not (level := below):
            return None
    return f"{limits.YAML_DEPTH} levels"
