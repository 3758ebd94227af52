"""`mlbench validate`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mlbench.base.text import plural
from mlbench.cli.options.selection import PATH, manifest_argument, set_option
from mlbench.manifest.find import find_manifest
from mlbench.manifest.mistakes import ManifestError, raise_any
from mlbench.manifest.yaml import read_yaml
from mlbench.plan.inputs import missing_inputs
from mlbench.plan.planner import make_plan
from mlbench.results.folder import DEFAULT_OUT


@click.command("validate")
@manifest_argument
@set_option
@click.option("--lab", type=PATH, help="Check this lab file too.")
def command(manifest: Path | None, settings: Sequence[str], lab: Path | None) -> None:
    """Report every mistake in a manifest, without touching a device.

    \b
    Example:
      mlbench validate mlbench.yml --lab lab.yml
    """
    path = find_manifest(manifest)
    plan = make_plan(read_yaml(path), path.parent.resolve(), DEFAULT_OUT.absolute(), settings)
    mistakes = [*plan.mistakes, *missing_inputs(plan.cases, plan.root, DEFAULT_OUT.absolute())]
    if lab:
        from mlbench.manifest.lab import read_lab

        try:
            read_lab(lab)
        except ManifestError as error:
            mistakes += error.mistakes
    raise_any(mistakes)
    stages = plural(len({case.stage for case in plan.cases}), "stage")
    click.echo(f"{path} is valid: {stages}, {plural(len(plan.cases), 'case')}.")
