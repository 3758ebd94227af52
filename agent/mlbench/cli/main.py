"""The `mlbench` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import os
import signal
import sys
from io import TextIOWrapper
from typing import Any, cast

import click

from mlbench import __version__
from mlbench.base import descriptions
from mlbench.base.errors import RUNNER_FAULTS, Cancelled, MlbenchError, did_you_mean
from mlbench.base.extensions.runtime import built_in_runtimes, column, plug_in_runtimes, resolve

_OF_RUNTIMES = column(built_in_runtimes(), "commands")
COMMANDS = {
    "run": "Run a manifest on the devices, check the results and write the reports.",
    "validate": "Report every mistake in a manifest, without touching a device.",
    "plan": "List the cases of a manifest, without touching a device.",
    "init": "Write a first manifest and workflow for this repository.",
    "compare": "Compare two tensors, or two folders of them, and say where they diverge.",
    "replay": "Name the faulty operator in a device's dump, with no tolerance to set.",
    "bisect": "Find the commit that broke a case or made it slower.",
    "history": "Find the steps in earlier results, and the flaky cases and sick devices.",
    "metrics": "Read the figures out of a runtime's benchmark output.",
    **{name: summary for name, (summary, _) in _OF_RUNTIMES.items()},
    "devices": "Show each device's facts, health and holder.",
    "doctor": "Try the whole path to each device, and say how to mend what fails.",
    "merge": "Join the results of shards into one.",
    "report": "Make all reports again from stored results.",
    "publish": "Send stored results to GitHub.",
    "completion": "Print the script that completes mlbench in a shell.",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _OF_RUNTIMES:
            return cast(click.Command, resolve(_OF_RUNTIMES[cmd_name][1]))
        if cmd_name in COMMANDS:
            return cast(click.Command, resolve(f"mlbench.cli.commands.{cmd_name}:command"))
        if cmd_name in (added := column(plug_in_runtimes(), "commands")):
            return cast(click.Command, resolve(added[cmd_name][1], cmd_name))
        if ctx.resilient_parsing:
            return None
        hint = did_you_mean(cmd_name, COMMANDS | added)
        raise click.UsageError(f'No such command "{cmd_name}". {hint}', ctx)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which blames the model
            raise Cancelled("cancelled.") from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mlbench")
def cli() -> None:
    """Test ML models on phones and boards.

    \b
    Example:
      mlbench init && mlbench run

    Exit codes: 0 passed, 1 the model failed, 2 bad input, 3 the lab failed.
    """


def main() -> None:
    # Imports make many objects and no garbage. Collecting them is a sixth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    descriptions.wanted = False
    _stop_ignoring_signals()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            ascii_locale = stream.encoding.lower() in ("ascii", "ansi_x3.4-1968")
            stream.reconfigure(
                encoding="utf-8" if ascii_locale else None, errors="backslashreplace"
            )
    try:
        cli(prog_name="mlbench")
    except MlbenchError as error:
        _leave(str(error), error.exit_code)
    except OSError as error:
        subject = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        message = f"{subject}{error.strerror or error}. Check the path, its rights and the disk."
        _leave(message, 3 if error.errno in RUNNER_FAULTS else 2)
    except Exception:  # Python too would exit with 1
        import traceback

        _leave(f"{traceback.format_exc()}This is a fault in mlbench. Please report it.", 3)


def _stop_ignoring_signals() -> None:
    """A command on the host would inherit what `mlbench run &` ignores. It inherits no handler."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def _leave(message: str, exit_code: int) -> None:
    from mlbench.base.secrets import masked
    from mlbench.base.text import printable

    print(printable(masked(message)), file=sys.stderr)
    sys.exit(exit_code)
