"""Reads `--set NAME=VALUE`."""

from collections.abc import Sequence
from typing import Any

from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.scalar import Scalar
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.yaml import parse_yaml


def read_settings(assignments: Sequence[str], manifest: dict[str, Any]) -> dict[str, Any]:
    """A value is text, unless the manifest declares a list or a mapping under that name."""
    declared: dict[str, Any] = {}
    stages = manifest.get("stages")
    for holder in (*(stages.values() if isinstance(stages, dict) else ()), manifest):
        if isinstance(holder, dict) and isinstance(holder.get("vars"), dict):
            declared |= holder["vars"]
    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f'--set "{assignment}" has no value.', "Write --set NAME=VALUE.")
        if name not in declared:
            raise InputError(
                f'--set names "{name}", which the manifest\'s `vars` do not have.',
                did_you_mean(name, declared) or "Declare it there with its default.",
            )
        settings[name] = _value(name, text, declared[name])
    return settings


def _value(name: str, text: str, default: Any) -> Any:
    if not isinstance(default, list | dict):
        return Scalar(text)
    if not text.lstrip().startswith(("[", "{")):
        return [Scalar(item.strip()) for item in text.split(",") if item.strip()]
    document = parse_yaml(text, f"--set {name}")
    raise_any(document.mistakes)
    return _without_positions(document.data)


def _without_positions(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key): _without_positions(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_without_positions(item) for item in node]
    return Scalar(node, node.plain)
