"""`mlbench run`."""

import os
import sys
from contextlib import AbstractContextManager, suppress
from typing import Any

import click
from click.core import ParameterSource

from mlbench.app.observer import Observer
from mlbench.app.request import Request
from mlbench.app.run import run_request
from mlbench.base.errors import Cancelled
from mlbench.cli.frontend import Frontend
from mlbench.cli.options.github import github_options
from mlbench.cli.options.reports import WritesResults, report_options
from mlbench.cli.options.selection import PATH, choice_options, manifest_argument
from mlbench.cli.signals import on_stop_signal
from mlbench.github.settings import Publishing
from mlbench.reports.console.progress import progress_for
from mlbench.results.folder import DEFAULT_OUT
from mlbench.results.run import CaseResult, RunResult
from mlbench.runner.run import Progress


@click.command("run", cls=WritesResults)
@manifest_argument
@click.option("--lab", type=PATH, envvar="MLBENCH_LAB", show_envvar=True, help="The lab file.")
@click.option("--out", type=PATH, default=DEFAULT_OUT, show_default=True, help="The output folder.")
@choice_options
@click.option(
    "--rerun-failed", is_flag=True, help="Carry on the run in the output folder: run what is red."
)
@click.option("--baseline", metavar="RESULTS|auto", help="Compare metrics with these results.")
@click.option(
    "--base", metavar="REF", help="What `checkout: base` is. [default: the pull request's base]"
)
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), help="Cases at once on the host. [default: CPUs]"
)
@click.option("--fail-fast", is_flag=True, help="Stop everything at the first red case.")
@click.option("--keep", is_flag=True, help="Leave the work folders on the devices.")
@click.option("--update-expected", is_flag=True, help="Write the golden files of `tensors` checks.")
@report_options
@github_options
def command(github: Publishing, **options: Any) -> None:
    """Run a manifest on the devices, check the results and write the reports.

    \b
    Example:
      mlbench run mlbench.yml --lab lab.yml --tags level0 --set threads=4
    """
    lab_source = click.get_current_context().get_parameter_source("lab")
    request = Request(**options, lab_is_default=lab_source is ParameterSource.ENVIRONMENT)
    sys.exit(run_and_show(request, github)[0])


def run_and_show(request: Request, github: Publishing) -> tuple[int, RunResult]:
    """Returns the exit code and the result. A cancelled run ends the process."""
    on_stop_signal(_give_up)
    with Frontend(request.out, github, request.choice.shard) as frontend:
        delivery = run_request(request, _Console(frontend))
        exit_code = frontend.show(delivery)
    if delivery.result.cancelled:
        _leave_at_once(exit_code)
    return exit_code, delivery.result


class _Console(Observer):
    def __init__(self, frontend: Frontend) -> None:
        super().__init__()
        self._frontend, self.github = frontend, frontend.github

    def planned(self, name: str) -> None:
        self._frontend.planned(name)

    def progress(self, total: int) -> AbstractContextManager[Progress]:
        on_stop_signal(self.cancel)
        return progress_for(total)

    def case_finished(self, case: CaseResult) -> None:
        if self._frontend.workflow:
            self._frontend.workflow.case_finished(case)


def _give_up() -> None:
    raise Cancelled


def _leave_at_once(exit_code: int) -> None:
    """Python would wait for the threads of a long comparison whose result nobody wants."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(exit_code)
