"""Joins the output folders of shards into one."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from mlbench.app.deliver import Delivery, deliver
from mlbench.app.history import in_light_of, read_history
from mlbench.base.errors import InputError
from mlbench.base.files import link_or_copy
from mlbench.results.folder import CASES, claimed, is_folder_name, retire
from mlbench.results.merge import merge
from mlbench.results.store import read_results


def merge_folders(
    folders: Sequence[Path],
    out: Path,
    strict_junit: bool = False,
    history: Path | None = None,
    named: Callable[[str], None] = lambda name: None,
) -> Delivery:
    homes = [folder if folder.is_dir() else folder.parent for folder in folders]
    if out.resolve() in (home.resolve() for home in homes):
        raise InputError(f"--out {out} is also one of the shards.", "Choose another folder.")
    retire(out)
    runs = [read_results(folder) for folder in folders]
    result = merge(runs)
    named(result.name)
    home_of = {id(case): home for run, home in zip(runs, homes, strict=True) for case in run.cases}
    sources = {
        name: home_of[id(case)] / CASES / name
        for case in result.cases
        if is_folder_name(name := case.dir.removeprefix(f"{CASES}/"))
    }
    earlier = read_history(history)
    result = in_light_of(result, earlier)
    with claimed(out) as folder:
        folder.claim_cases(list(sources))
        for name, source in sources.items():
            _copy_case(source, out / CASES / name)
        return deliver(result, folder.end(result), strict_junit, earlier)


def _copy_case(source: Path, target: Path) -> None:
    """Links are left behind: an artifact's could point at any file of this machine."""

    def links(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if os.path.islink(os.path.join(folder, name))]

    if source.is_dir() and not source.is_symlink() and not source.parent.is_symlink():
        shutil.copytree(source, target, ignore=links, copy_function=link_or_copy)
