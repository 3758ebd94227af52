"""Runs a pydantic model over a document's nodes, and words its errors for the user."""

from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlbench.base.errors import did_you_mean
from mlbench.base.spec import Spec, UnknownKey
from mlbench.base.text import one_line
from mlbench.manifest.document import MistakeLog, trail
from mlbench.manifest.expressions import holds_unresolved

S = TypeVar("S", bound=Spec)

# By the start of pydantic's error type.
_WANTED = {
    "string_type": "text",
    "int_": "a whole number",
    "float_": "a number",
    "finite_number": "a finite number",
    "bool_": "true or false",
    "list_type": "a list, such as [a, b]",
    "tuple_type": "a list, such as [a, b]",
    "dict_type": "a mapping of keys to values",
    "model_": "a mapping of keys to values",
    "literal_error": "{expected}",
    "greater_than_equal": "at least {ge}",
    "greater_than": "more than {gt}",
    "less_than_equal": "at most {le}",
    "less_than": "less than {lt}",
}


def validated(
    model: type[S], data: Any, mistakes: MistakeLog, where: str, written: Any, *parents: Any
) -> S | None:
    """`written` is `data` before its expressions were filled in; mistakes point into it."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors(include_url=False)
    # A misspelt key is one mistake, not also a missing key.
    meant = {
        (detail["loc"][:-1], did_you_mean(str(detail["loc"][-1]), detail["input"].valid))
        for detail in details
        if isinstance(detail["input"], UnknownKey) and detail["loc"]
    }
    for detail in details:
        path, kind = detail["loc"], detail["type"]
        if kind == "missing" and (path[:-1], f'Did you mean "{path[-1]}"?') in meant:
            continue
        if kind != "missing" and holds_unresolved(detail["input"]):
            continue  # its expression has been reported
        nodes = trail(written, path)
        if kind == "extra_forbidden":
            nodes = nodes[1:] or nodes
        mistakes.add(_wording(detail, where), *nodes, *parents)
    return None


def _wording(detail: ErrorDetails, where: str) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    keys = [step for step in detail["loc"] if isinstance(step, str) and "[" not in step]
    if kind in ("extra_forbidden", "missing"):
        inside = f'"{keys[-2]}" of {where}' if len(keys) > 1 else where
        if kind == "missing":
            return f'"{keys[-1]}" is missing in {inside}. Add it.'
        key = str(detail["loc"][-1])
        hint = did_you_mean(key, value.valid) if isinstance(value, UnknownKey) else ""
        return f'unknown key "{key}" in {inside}. {hint or "Remove it."}'
    subject = f'"{keys[-1]}" in {where}' if keys else where
    if wanted := next((text for start, text in _WANTED.items() if kind.startswith(start)), None):
        return f"{subject} must be {wanted.format(**context)}, not {_shown(value)}."
    if kind in ("too_short", "string_too_short") and context.get("min_length") == 1:
        return f"{subject} is empty. Fill it in."
    return f"{subject}: {context.get('error', detail['msg'])}"


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return f'"{one_line(str(value), 60)}"'
