"""`mlbench merge`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from mlbench.app.merge import merge_folders
from mlbench.cli.frontend import Frontend
from mlbench.cli.options.github import github_options
from mlbench.cli.options.reports import WritesResults, report_options
from mlbench.github.settings import Publishing

_PATH = click.Path(path_type=Path)


@click.command("merge", cls=WritesResults)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=_PATH)
@click.option("--out", type=_PATH, default="mlbench-results", show_default=True, help="Where to.")
@report_options
@github_options
def command(
    folders: Sequence[Path], out: Path, strict_junit: bool, history: Path | None, github: Publishing
) -> None:
    """Join the results of shards into one. A missing or doubled shard makes it red.

    \b
    Example:
      mlbench merge shards/* --out mlbench-results
    """
    with Frontend(out, github) as frontend:
        merged = merge_folders(folders, out, strict_junit, history, frontend.planned)
        sys.exit(frontend.show(merged))
