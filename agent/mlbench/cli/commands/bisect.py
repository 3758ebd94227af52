"""`mlbench bisect`."""

import sys
from contextlib import suppress
from typing import Any

import click

from mlbench.app.bisect.api import bisect
from mlbench.app.bisect.request import BisectRequest, Follower
from mlbench.base.secrets import masked
from mlbench.cli.options.selection import PATH, manifest_argument, set_option
from mlbench.cli.signals import on_stop_signal
from mlbench.reports.bisection import console_lines
from mlbench.reports.console.terminal import inert, say
from mlbench.results.bisection import Bisection


@click.command("bisect")
@manifest_argument
@click.option("--good", required=True, metavar="REF", help="A commit at which the case was well.")
@click.option("--bad", default="HEAD", show_default=True, metavar="REF", help="A later, bad one.")
@click.option("--case", required=True, metavar="ID", help="The case that fails or is slower.")
@click.option("--metric", default="", metavar="NAME", help="Follow this metric, and run no check.")
@click.option("--device", default="", metavar="NAME", help="Start on this device of the lab.")
@click.option("--lab", type=PATH, envvar="MLBENCH_LAB", show_envvar=True, help="The lab file.")
@set_option
@click.option("--out", type=PATH, help="Where builds and logs go. [default: the cache folder]")
@click.option("--restart", is_flag=True, help="Forget what an interrupted search had found.")
@click.option("--json", "as_json", is_flag=True, help="Print the finding as JSON.")
def command(as_json: bool, **options: Any) -> None:
    """Find the commit that broke a case or made it slower.

    \b
    Example:
      mlbench bisect --good v1.4 --case 'infer[model=resnet]'

    Exit codes: 0 it narrowed the range, 1 the ends do not differ, 2 bad input, 3 the lab failed.
    """
    found = bisect_with_progress(BisectRequest(**options))
    if as_json:
        say(found.model_dump_json())
    else:
        say("\n".join(map(inert, console_lines(found))))
    sys.exit(0 if found.candidates else 1)


def bisect_with_progress(request: BisectRequest) -> Bisection:
    follower = _Console()
    on_stop_signal(follower.cancel)
    return bisect(request, follower)


class _Console(Follower):
    def say(self, text: str) -> None:
        with suppress(OSError):
            print(inert(masked(text)), file=sys.stderr, flush=True)
