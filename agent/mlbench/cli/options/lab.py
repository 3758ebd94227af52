"""The lab of the commands that look at devices and run no manifest."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.base.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from mlbench.lab.inventory import Lab

lab_option = click.option(
    "--lab",
    "lab_path",
    type=click.Path(path_type=Path),
    envvar="MLBENCH_LAB",
    show_envvar=True,
    help="The lab file. Without one: the host, and the phones that the adb server lists.",
)


def chosen_lab(path: Path | None, names: Sequence[str]) -> "Lab":
    """The lab with only the named devices, or with all if none is named."""
    from dataclasses import replace

    from mlbench.lab.inventory import open_lab
    from mlbench.lab.selector import Selector
    from mlbench.manifest.lab import read_lab

    folder = path.absolute().parent if path else Path.cwd()
    selectors = [Selector(name=name) for name in names if name] or None
    lab = open_lab(read_lab(path) if path else None, folder, jobs=1, selectors=selectors)
    known = dict.fromkeys(station.name for station in lab.stations)
    for name in names:
        if name not in known:
            raise lab.adb_fault or InputError(
                f'the lab has no device "{name}".', did_you_mean(name, known)
            )
    return replace(lab, stations=[each for each in lab.stations if each.name in (names or known)])
