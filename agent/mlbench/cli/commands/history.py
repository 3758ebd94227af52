"""`mlbench history`."""

from pathlib import Path

import click

from mlbench.app.history import read_history
from mlbench.base.errors import InputError
from mlbench.base.files import write_text
from mlbench.metrics.history.findings import findings_of
from mlbench.reports.history import as_json, headline, tables
from mlbench.reports.wording import safe_line
from mlbench.results.sections import Table

_ROWS, _UNREAD = 50, 5


@click.command("history")
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--json", "wants_json", is_flag=True, help="Print JSON instead of tables.")
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page with charts here."
)
def command(folder: Path, wants_json: bool, html: Path | None) -> None:
    """Find the steps in a folder of earlier results, and its flaky cases and sick devices.

    It exits with 0 whatever it finds.

    \b
    Example:
      mlbench history earlier-runs/ --html history.html
    """
    history = read_history(folder, repository=Path.cwd())
    for why in history.unread[:_UNREAD]:
        click.echo(f"Passed over: {safe_line(why)}", err=True)
    if more := history.unread[_UNREAD:]:
        click.echo(f"Passed over {len(more):,} more, which --json lists.", err=True)
    if not history.runs:
        raise InputError(
            f"{folder} holds no results.",
            "Give a folder with the results.json of each run, under any name that ends in .json.",
        )
    findings = findings_of(history)
    if html:
        from mlbench.reports.html.history_page import history_page

        write_text(html, history_page(findings))
    if wants_json:
        click.echo(as_json(findings))
    else:
        click.echo("\n\n".join([f"{headline(findings)}.", *map(_aligned, tables(findings))]))


def _aligned(table: Table) -> str:
    rows = [table.columns]
    rows += [[safe_line(str(cell), 80) for cell in row] for row in table.rows[:_ROWS]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if more := table.rows[_ROWS:]:
        lines.append(f"  … and {len(more):,} more, which --json lists.")
    return "\n".join([table.title, *lines])
