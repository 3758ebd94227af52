"""`mlbench doctor`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.base.text import one_line, plural
from mlbench.cli.options.lab import chosen_lab, lab_option

if TYPE_CHECKING:
    from mlbench.lab.doctor import Examination


@click.command()
@click.argument("names", nargs=-1)
@lab_option
def command(names: tuple[str, ...], lab_path: Path | None) -> None:
    """Try the whole path to each device, and say how to mend what fails.

    The steps are connect, lease, health, push, execute and pull. A device that a run holds is
    only connected to. Exits with 3 when a step fails.

    \b
    Example:
      mlbench doctor --lab ~/lab.yml pixel
    """
    from mlbench.base.cause import LabFault
    from mlbench.lab.doctor import Examination, examine
    from mlbench.lab.survey import on_each

    lab = chosen_lab(lab_path, names)
    reports = on_each(lab.stations, examine)
    if lab.adb_fault:
        reports.append(Examination("adb server", step="connect", problem=lab.adb_fault.cause))
    for report in reports:
        _print(report)
    if not (lab.has_file or lab.adb_fault or names or lab.stations[1:]):
        click.echo("The adb server lists no phone. Attach one with USB debugging on, or use --lab.")
    if failed := sum(report.problem is not None for report in reports):
        click.echo(f"\nFound {plural(failed, 'problem')}.")
        sys.exit(LabFault.exit_code)


def _print(report: "Examination") -> None:
    steps = [f"{step} ok" for step in report.passed]
    verdict, colour, more = "ok", "green", []
    if problem := report.problem:
        verdict, colour = "FAILED", "red"
        steps.append(f"{report.step} failed")
        more = [f"{problem.message} [{problem.code}]", *problem.details, problem.remedy]
    elif report.holder:
        verdict, colour = "busy", "yellow"
        more = [f"held by {report.holder}, so the other steps were not tried."]
    heading = one_line(f"{report.name}: {', '.join(steps)}")
    click.echo(f"{click.style(verdict.ljust(6), fg=colour)} {heading}")
    for line in filter(None, more):
        click.echo(f"       {one_line(line)}")
