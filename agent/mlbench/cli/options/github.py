"""The options that `run`, `merge` and `publish` share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, get_args

import click

from mlbench.github.api.token import take_token
from mlbench.github.settings import Publishing, Statuses

T = TypeVar("T")

_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "label": (
        "--label",
        {
            "default": "",
            "help": "On GitHub: the name of the check, status, comment and artifact. "
            "By default, the workflow and job.",
        },
    ),
    "check": ("--check/--no-check", {"default": True, "help": "On GitHub: make a check run."}),
    "statuses": (
        "--statuses",
        {
            "type": click.Choice(get_args(Statuses)),
            "default": "run",
            "help": "On GitHub: set no commit status, one for the run, or also one per stage.",
        },
    ),
    "comment": (
        "--comment/--no-comment",
        {"default": False, "help": "On GitHub: keep one comment on the pull request up to date."},
    ),
    "fail_on_lab_error": (
        "--fail-on-lab-error/--no-fail-on-lab-error",
        {"default": True, "help": "On GitHub: whether a lab error fails the step."},
    ),
}


def github_options(command: Callable[..., T]) -> Callable[..., T]:
    """Adds the options, and hands them to the command as one argument, `github`."""

    @wraps(command)
    def with_publishing(*args: Any, **options: Any) -> T:
        github = take_publishing(options)
        return command(*args, github=github, **options)

    for name, (flags, settings) in reversed(_OPTIONS.items()):
        variable = f"MLBENCH_{name.upper()}"
        click.option(flags, name, envvar=variable, show_envvar=True, **settings)(with_publishing)
    return with_publishing


def take_publishing(options: dict[str, Any]) -> Publishing:
    """Takes these options out of all that a command was given."""
    return Publishing(token=take_token(), **{name: options.pop(name) for name in _OPTIONS})
