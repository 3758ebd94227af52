"""`mlbench devices`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.base.text import format_size, one_line
from mlbench.cli.options.lab import chosen_lab, lab_option

if TYPE_CHECKING:
    from mlbench.lab.survey import Survey

_HEADINGS = ["NAME", "KIND", "STATE", "MODEL", "SYSTEM", "ABI", "FREE", "BATTERY", "TEMP", "LABELS"]


@click.command()
@click.argument("names", nargs=-1)
@lab_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, for programs.")
def command(names: tuple[str, ...], lab_path: Path | None, as_json: bool) -> None:
    """Show each device's facts, health and holder.

    It only reads, and takes no lease, so it is safe beside a run.

    \b
    Example:
      mlbench devices --lab ~/lab.yml
    """
    from mlbench.lab.survey import on_each, survey

    lab = chosen_lab(lab_path, names)
    if lab.adb_fault:
        click.echo(f"No phones are listed: {one_line(str(lab.adb_fault))}", err=True)
    surveys = on_each(lab.stations, survey)
    if as_json:
        click.echo(json.dumps([each.model_dump(mode="json") for each in surveys], indent=2))
        return
    _print_table([_HEADINGS, *map(_row, surveys)])
    if notes := [note for each in surveys for note in _notes(each)]:
        click.echo("\n".join(["", *map(one_line, notes)]))


def _row(survey: "Survey") -> list[str]:
    from mlbench.results.device import Facts, Health

    facts, health = survey.facts or Facts(kind=survey.kind), survey.health or Health()
    cells = [
        survey.name,
        survey.kind,
        survey.state,
        f"{facts.model} ({facts.soc})" if facts.soc not in ("", facts.model) else facts.model,
        f"Android {facts.android}" if facts.android else facts.os,
        ",".join(facts.abis),
        "" if health.free_bytes is None else format_size(health.free_bytes),
        "" if health.battery_percent is None else f"{health.battery_percent}%",
        "" if health.temperature_c is None else f"{health.temperature_c:.1f} °C",
        ",".join(survey.labels),
    ]
    return [one_line(cell) or "-" for cell in cells]


def _notes(survey: "Survey") -> list[str]:
    notes = [f"{survey.name}: held by {survey.holder}"] if survey.holder else []
    if problem := survey.problem:
        notes += [f"{survey.name}: {problem.message}", f"  {problem.remedy}"]
    return notes


def _print_table(rows: list[list[str]]) -> None:
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(set_cell_size, row, widths)).rstrip())
