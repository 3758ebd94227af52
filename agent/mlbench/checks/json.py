"""Asks a JMESPath question of a JSON file."""

import json
import math
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from mlbench.base import globs
from mlbench.base.errors import InputError
from mlbench.base.globs import WorkPath
from mlbench.base.scalar import Scalar
from mlbench.base.search.queries import Query, answer
from mlbench.base.search.repeated_keys import noting_repeats
from mlbench.base.text import one_line, plural, read_json
from mlbench.checks import bounds
from mlbench.checks.check import Check, CheckContext, failed, unjudged
from mlbench.checks.listing import folder_listing
from mlbench.results.check import CheckResult


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return value.typed() if isinstance(value, Scalar) else value


class JsonCheck(Check):
    """Queries a JSON file. With no `equals`, `min` or `max`, the answer must be there and true."""

    null_is_value = ("equals",)

    file: WorkPath
    """The file. If a glob matches several, each must hold."""
    query: Query = "@"
    """A JMESPath query, such as `length(ops)`. The default is the whole file."""
    equals: Annotated[Any, BeforeValidator(_typed)] = None
    """The exact answer. Quotes make a value text."""
    min: float | None = None
    """The answer, or each number in it, is at least this."""
    max: float | None = None
    """The answer, or each number in it, is at most this."""

    @model_validator(mode="after")
    def _one_demand(self) -> "JsonCheck":
        if "equals" in self.model_fields_set and (self.min, self.max) != (None, None):
            raise ValueError("give either `equals`, or `min` and `max`.")
        bounds.refuse_crossed(self.min, self.max)
        return self

    @property
    def _is_bare(self) -> bool:
        return "equals" not in self.model_fields_set and (self.min, self.max) == (None, None)

    def reads(self) -> list[str]:
        return [self.file]

    def run(self, context: CheckContext) -> CheckResult:
        files = (entry.path for entry in context.entries if entry.kind == "file")
        names = sorted(globs.matching(self.file, files))
        if not names:
            return failed(f"{self.file} was not written.", folder_listing(context.entries))
        said, warnings = "", []
        for name in names:
            try:
                data = read_json(context.folder / name, object_pairs_hook=noting_repeats)
            except InputError as error:
                return unjudged(str(error).replace(f"{context.folder}/", ""))
            try:
                found = answer(self.query, data)
            except InputError as error:
                return failed(f"{name}: {error}")
            said = f"{name}: {self.query} is {_shown(found.value)}"
            if wanted := self._unmet(found.value):
                return failed(f"{said}; expected {wanted}.")
            if found.of_nothing:
                if "equals" not in self.model_fields_set:
                    return failed(f"{said}, but only because the list that it looks at is empty.")
                warnings.append(f"{name}: the query {self.query} looked at an empty list.")
            if self._is_bare and found.value == 0:
                warnings.append(f"{said}, which passes. Give `equals` or `min` to judge a number.")
            warnings += [f"{name}: {doubt}" for doubt in found.doubts]
        message = f"{said}." if len(names) == 1 else f"{plural(len(names), 'file')} hold."
        return CheckResult(status="passed", message=message, warnings=warnings)

    def _unmet(self, value: Any) -> str:
        if "equals" in self.model_fields_set:
            return "" if _same(value, self.equals) else _shown(self.equals)
        if self._is_bare:
            if _holds_nan(value):
                return "no NaN in it"
            items = value if isinstance(value, list) and self.query != "@" else []
            if any(map(_says_no, items)):
                return "no false or null in it"
            is_false = _says_no(value) or value in ("", [], {})
            return "true, or a value that is not empty" if is_false else ""
        numbers = value if isinstance(value, list) and value else [value]
        if not all(type(number) in (int, float) for number in numbers):
            return f"a number, {bounds.in_words(self.min, self.max)}"
        if all(bounds.within(number, self.min, self.max) for number in numbers):
            return ""
        return bounds.in_words(self.min, self.max)


def _says_no(value: Any) -> bool:
    """Shell scripts, and Python's `str`, put the word in quotes."""
    return value is None or value is False or value in ("false", "False")


def _holds_nan(value: Any) -> bool:
    found = [value]
    for each in found:
        found.extend(
            each.values() if isinstance(each, dict) else each if type(each) is list else ()
        )
    return any(isinstance(each, float) and math.isnan(each) for each in found)


def _same(one: Any, other: Any) -> bool:
    """Equality as in JSON, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def _shown(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 200)
