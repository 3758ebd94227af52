"""What action.yml starts. It becomes `mlbench run`, `merge` or `publish`, in the same process."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench.app.deliver import deliver
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled, InputError, MlbenchError
from mlbench.cli.main import cli
from mlbench.cli.main import main as run_command
from mlbench.cli.options.github import take_publishing
from mlbench.github.action.commands import set_outputs
from mlbench.github.action.first_step import FirstStep
from mlbench.github.action.inputs import command_line, label_of
from mlbench.github.action.workflow import Workflow
from mlbench.github.api.token import hide_tokens, take_token
from mlbench.github.settings import Publishing
from mlbench.reports.console.summary import print_summary
from mlbench.results.folder import DEFAULT_OUT, retire_if_green
from mlbench.results.store import write_results

if TYPE_CHECKING:
    from mlbench.github.action.history import KeptHistory


def main() -> None:
    hide_tokens()
    _take("PYTHON")
    given = json.loads(_take("INPUTS"))
    inputs = {name.lower(): text for name, value in given.items() if (text := _text(value))}
    first = FirstStep.from_json(begun) if (begun := _take("BEGUN")) else None
    label = first.label if first else label_of(inputs)
    try:
        sys.argv[1:] = command_line(inputs, label)
        is_first = not (first or os.environ.get("MLBENCH_ACTION_BISECT", "").strip())
        if history := _kept_history(inputs, label) if is_first else None:
            sys.argv.insert(2, f"--history={history.earlier_runs()}")
        options = _parsed(sys.argv[1], sys.argv[2:])
    except MlbenchError as error:
        if inputs.get("command") != "publish":
            retire_if_green(Path(inputs.get("out", DEFAULT_OUT)))
        # The inputs that say what to publish may be the wrong ones, so nothing goes to the API.
        Workflow("", Path(), Publishing(label=label)).refuse(error)
        sys.exit(error.exit_code)
    if good := _take("BISECT").strip():
        from mlbench.cli.action_bisect import bisect_failures

        bisect_failures(good, options)
        return
    if first:
        _finish_for(first, options, cancelled=_take("JOB_STATUS") == "cancelled")
        return
    if "out" in options:  # `publish` starts no check that could be left open
        with suppress(OSError):
            first = FirstStep.begin(label, options["out"])
            set_outputs({"begun": first.to_json()})
    try:
        run_command()
    finally:
        if history and first and (result := first.results(options["out"])):
            history.keep(result)


def _kept_history(inputs: dict[str, str], label: str) -> "KeptHistory | None":
    if "history" not in inputs and "history-branch" not in inputs:
        return None
    from mlbench.github.action.history import KeptHistory

    return KeptHistory(inputs, label, take_token())


def _finish_for(first: FirstStep, options: dict[str, Any], cancelled: bool) -> None:
    """Reports on the cases that did finish, and concludes the check."""
    publishing, out = take_publishing(options), options["out"]
    if first.stop():  # it has told GitHub itself, but the runner no longer listened
        publishing = replace(publishing, token="")
    workflow = Workflow("", out, publishing)
    workflow.take_over(options.get("shard"))
    if result := first.results(out):
        if cancelled and result.exit_code:
            result = result.model_copy(update={"cancelled": True})
        with suppress(OSError):
            write_results(result, out)
        result = deliver(result, out, options["strict_junit"]).result
        print_summary(result, out)
        workflow.finish(result)
    elif cancelled:
        workflow.refuse(Cancelled())
    else:
        remedy = "Check the runner's memory, and run the job again."
        workflow.refuse(LabFault("killed", "mlbench was killed before it had a verdict.", remedy))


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
    except click.exceptions.Exit:
        raise InputError("nothing runs with --help.", "Take it out of the input args.") from None


if __name__ == "__main__":
    main()
