"""`mlbench run`."""

import sys
from typing import Any

import click

from mlbench.cli.options.github import github_options
from mlbench.cli.options.selection import DEFAULT_OUT, PATH, choice_options, manifest_argument
from mlbench.cli.reporting import report_options
from mlbench.cli.running import Request, run_request


@click.command("run")
@manifest_argument
@click.option("--lab", type=PATH, envvar="MLBENCH_LAB", show_envvar=True, help="The lab file.")
@click.option("--out", type=PATH, default=DEFAULT_OUT, show_default=True, help="The output folder.")
@choice_options
@click.option("--rerun-failed", is_flag=True, help="Only what is red in the output folder.")
@click.option("--baseline", metavar="RESULTS|auto", help="Compare metrics with these results.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), help="Cases at once on the host. [default: CPUs]"
)
@click.option("--fail-fast", is_flag=True, help="Stop everything at the first red case.")
@click.option("--keep", is_flag=True, help="Leave the work folders on the devices.")
@click.option("--update-expected", is_flag=True, help="Write the golden files of `tensors` checks.")
@report_options
@github_options
def command(**options: Any) -> None:
    """Run a manifest on the devices, check the results and write the reports.

    \b
    Example:
      mlbench run mlbench.yml --lab lab.yml --tags level0 --set threads=4
    """
    sys.exit(run_request(Request(**options)))
