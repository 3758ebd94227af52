"""`mlbench report`."""

from pathlib import Path

import click

from mlbench.app.deliver import deliver
from mlbench.app.history import in_light_of, read_history
from mlbench.cli.options.reports import report_options
from mlbench.reports.console.summary import print_summary
from mlbench.reports.exports import EXPORTS
from mlbench.results.store import RESULTS, read_results, write_results


@click.command("report")
@click.argument("folder", default="mlbench-results", type=click.Path(exists=True, path_type=Path))
@report_options
@click.option(
    "--export",
    type=click.Choice(list(EXPORTS)),
    help="Print the metrics in this form, instead of writing the reports.",
)
def command(folder: Path, strict_junit: bool, history: Path | None, export: str | None) -> None:
    """Make all reports again from stored results, also those of a run that was killed.

    It exits with 0 once they are written, whatever the run's verdict.

    \b
    Example:
      mlbench report mlbench-results --history earlier-runs/
      mlbench report mlbench-results --export csv > metrics.csv
    """
    result = read_results(folder)
    if export:
        click.echo(EXPORTS[export](result), nl=False)
        return
    out = folder if folder.is_dir() else folder.parent
    if folder.is_dir() and not (out / RESULTS).exists():
        write_results(result, out)
    earlier = read_history(history)
    print_summary(deliver(in_light_of(result, earlier), out, strict_junit, earlier).result, out)
