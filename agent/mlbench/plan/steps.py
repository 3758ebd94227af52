"""Expands a recipe into steps, and lays the keys of the stage that uses it over each."""

from typing import Any

from mlbench.base import shell
from mlbench.base.errors import InputError, did_you_mean
from mlbench.lab.selector import HOST
from mlbench.manifest.document import MistakeLog, trail
from mlbench.manifest.expressions import holds_unresolved
from mlbench.manifest.recipe import RECIPES, RecipeContext, Step
from mlbench.manifest.validation import validated
from mlbench.plan.case import Source

_FOR_ALL_STEPS = ("device", "env", "paths", "retries", "skip", "tags", "timeout")
_FOR_DEVICE_STEPS = ("device_settings", "setup", "teardown")
_ADDED = ("checks", "monitors", "pull", "push", "symbols", "tags")
_SCRIPTS = ("setup", "teardown")  # the stage's runs after the recipe's


def recipe_steps(
    filled: dict[str, Any], source: Source, context: RecipeContext, mistakes: MistakeLog
) -> dict[str, Step] | None:
    """None when the recipe cannot be expanded."""
    name = filled["uses"]
    if not isinstance(name, str) or holds_unresolved(name):
        return None
    at_uses = trail(source.written, ["uses"])
    if name not in RECIPES:
        mistakes.add(f'unknown recipe "{name}". {did_you_mean(name, RECIPES.names())}', *at_uses)
        return None
    given, written = filled.get("with") or {}, source.written.get("with")
    try:
        recipe = validated(RECIPES[name], given, mistakes, f"`with` of {name}", written, *at_uses)
        if recipe is None or holds_unresolved(given):
            return None
        if steps := recipe.expand(context):
            return steps
        raise InputError(f"the recipe {name} gives nothing to run.", "Check `with`.")
    except InputError as error:
        mistakes.add(str(error), written, *at_uses)
        return None


def device_steps(steps: dict[str, Step]) -> list[str]:
    """Those that get the stage's set-up: all that the recipe does not keep on the runner."""

    def is_on_runner(device: Any) -> bool:
        keys = device if isinstance(device, dict) else {"name": device}
        return keys.get("name") == HOST or keys.get("kind") in ("host", "container")

    found = [name for name, step in steps.items() if not is_on_runner(step.get("device"))]
    return found or list(steps)[-1:]


def overlaid(step: Step, stage: dict[str, Any], last: bool, on_device: bool) -> Step:
    """What concerns a command's input, output and verdict goes to the last step alone."""
    merged = dict(step)
    for key, value in stage.items():
        if key in ("matrix", "needs", "uses", "vars", "with") or not value:
            continue
        if not (on_device if key in _FOR_DEVICE_STEPS else last or key in _FOR_ALL_STEPS):
            continue
        if key in _ADDED:
            merged[key] = _listed(step.get(key, [])) + _listed(value)
        elif key in _SCRIPTS and key in step:
            merged[key] = f"{step[key]}\n{shell.join(value) if _is_words(value) else value}"
        elif key in ("env", "metrics") and isinstance(value, dict):
            merged[key] = step.get(key, {}) | value
        elif not (key in ("device", "skip") and step.get(key)):
            merged[key] = value
    return merged


def texts_in(value: Any) -> list[str]:
    """Any text among a recipe's parameters may name a file that it reads."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in texts_in(item)]
    return [value] if isinstance(value, str) and value else []


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
