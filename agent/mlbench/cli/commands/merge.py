"""`mlbench merge`."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from mlbench.base.errors import InputError
from mlbench.base.files import link_or_copy
from mlbench.cli.options.github import github_options
from mlbench.cli.reporting import deliver, in_workflow, read_history, report_options
from mlbench.github.settings import Publishing
from mlbench.results.folder import CASES, claimed, is_folder_name
from mlbench.results.merge import merge
from mlbench.results.store import read_results

_PATH = click.Path(path_type=Path)


@click.command("merge")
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
    with in_workflow(out, github) as start_check:
        runs = [read_results(folder) for folder in folders]
        homes = [folder if folder.is_dir() else folder.parent for folder in folders]
        if out.resolve() in (home.resolve() for home in homes):
            raise InputError(f"--out {out} is also one of the shards.", "Choose another folder.")
        result = merge(runs)
        workflow = start_check(result.name)
        home_of = {
            id(case): home for run, home in zip(runs, homes, strict=True) for case in run.cases
        }
        sources = {
            name: home_of[id(case)] / CASES / name
            for case in result.cases
            if is_folder_name(name := case.dir.removeprefix(f"{CASES}/"))
        }
        earlier = read_history(history)
        with claimed(out) as folder:
            folder.claim_cases(list(sources))
            for name, source in sources.items():
                _copy_case(source, out / CASES / name)
            exit_code = deliver(result, folder.end(result), strict_junit, earlier, workflow)
    sys.exit(exit_code)


def _copy_case(source: Path, target: Path) -> None:
    """Links are left behind: an artifact's could point at any file of this machine."""

    def links(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if os.path.islink(os.path.join(folder, name))]

    if source.is_dir() and not source.is_symlink() and not source.parent.is_symlink():
        shutil.copytree(source, target, ignore=links, copy_function=link_or_copy)
