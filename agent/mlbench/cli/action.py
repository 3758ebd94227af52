"""What action.yml starts. It becomes `mlbench run`, `merge` or `publish`, in the same process."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from mlbench.base.errors import InputError, MlbenchError
from mlbench.cli.github_options import take_publishing
from mlbench.cli.main import cli
from mlbench.cli.main import main as run_command
from mlbench.github.inputs import command_line, label_of
from mlbench.github.publishing import Publishing
from mlbench.github.token import hide_tokens
from mlbench.github.workflow import Workflow


def main() -> None:
    hide_tokens()
    _take("PYTHON")
    given = json.loads(_take("INPUTS"))
    inputs = {name.lower(): text for name, value in given.items() if (text := _text(value))}
    killed_label = _take("KILLED")
    label = killed_label or label_of(inputs)
    try:
        sys.argv[1:] = command_line(inputs, label)
        options = _parsed(sys.argv[1], sys.argv[2:])
    except MlbenchError as error:
        # The inputs that say what to publish may be the wrong ones, so nothing goes to the API.
        Workflow("", Path(), Publishing(label=label)).refuse(error)
        sys.exit(error.exit_code)
    if killed_label:
        Workflow("", Path(), take_publishing(options)).end_after_kill()
    else:
        run_command()


def _take(name: str) -> str:
    """Host stages inherit this environment, so the action's own variables leave it."""
    return os.environ.pop(f"MLBENCH_ACTION_{name}", "")


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _parsed(name: str, arguments: list[str]) -> dict[str, Any]:
    """Left to itself, click would report a bad value only in the log."""
    command = cli.get_command(click.Context(cli), name)
    assert command is not None
    try:
        return command.make_context(name, list(arguments)).params
    except click.UsageError as error:
        raise InputError(error.format_message(), "Check the action's inputs.") from None


if __name__ == "__main__":
    main()
