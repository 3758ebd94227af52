"""`mlbench validate`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mlbench.base.text import plural
from mlbench.cli.options.selection import DEFAULT_OUT, PATH, manifest_argument, planned, set_option
from mlbench.manifest.find import find_manifest
from mlbench.manifest.mistakes import ManifestError
from mlbench.manifest.yaml import read_yaml
from mlbench.plan.inputs import missing_inputs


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
    document = read_yaml(path)
    plan = planned(document, path.parent.resolve(), DEFAULT_OUT, settings)
    document.mistakes += missing_inputs(plan.cases, plan.root, DEFAULT_OUT.absolute())
    if lab:
        from mlbench.manifest.lab import read_lab

        try:
            read_lab(lab)
        except ManifestError as error:
            document.mistakes += error.mistakes
    document.raise_mistakes()
    stages = plural(len({case.stage for case in plan.cases}), "stage")
    click.echo(f"{path} is valid: {stages}, {plural(len(plan.cases), 'case')}.")
