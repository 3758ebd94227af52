"""`mlbench init`."""

import json
import os
import re
from pathlib import Path

import click

from mlbench.base import shell
from mlbench.base.cause import LabFault
from mlbench.base.git import GitError, git
from mlbench.base.text import one_line, plural
from mlbench.manifest.find import DEFAULT_MANIFEST, find_yaml
from mlbench.scaffold.manifest import manifest_text
from mlbench.scaffold.survey import survey
from mlbench.scaffold.workflow import workflow_text

_WORKFLOW = ".github/workflows/mlbench.yml"


def _action(context: click.Context, option: click.Parameter, text: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+@[\w./-]+", text, re.ASCII):
        raise click.BadParameter(f'"{text}" is not OWNER/REPOSITORY@REF.')
    return text


@click.command("init")
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--action",
    default="org/mlbench-action@v1",
    show_default=True,
    callback=_action,
    help="Where your workflow finds the action.",
)
def command(folder: Path, action: str) -> None:
    """Write a first manifest and workflow, from the models, tools and phones that are here.

    It overwrites nothing.

    \b
    Example:
      mlbench init && mlbench run
    """
    root = folder.resolve()
    top = Path(_git(root, "rev-parse", "--show-toplevel") or root)
    manifest = find_yaml(root / DEFAULT_MANIFEST)
    if not _is_kept(manifest):
        found = survey(root)
        models = plural(sum(map(len, found.models.values())), "model")
        click.echo(f"Found {models} and {plural(len(found.builds), 'benchmark tool')}.")
        schema = (
            f"https://raw.githubusercontent.com/{action.replace('@', '/')}/schemas/manifest.json"
        )
        _write(manifest, manifest_text(root.name, found, _phone_selector(), schema))
        if idle := found.without_runner:
            click.echo(
                f"Nothing here can run {plural(len(idle), 'model')}, so the stage `infer` "
                "is skipped until you give it your runner."
            )
    workflow = find_yaml(top / _WORKFLOW)
    if not _is_kept(workflow):
        inside = None if root == top else json.dumps(os.path.relpath(manifest, top))
        _write(workflow, workflow_text(action, json.dumps(_default_branch(top)), inside))
    here = [] if root == Path.cwd() else [os.path.relpath(manifest)]
    click.echo(f"Next: {shell.join(['mlbench', 'run', *here])}")
    click.echo("Its results go to mlbench-results/, which belongs in your .gitignore.")


def _is_kept(path: Path) -> bool:
    if kept := os.path.lexists(path):
        click.echo(f"Kept {os.path.relpath(path)}, which exists.")
    return kept


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)
    click.echo(f"Wrote {os.path.relpath(path)}.")


def _git(folder: Path, *arguments: str) -> str:
    try:
        return git(folder, *arguments)
    except GitError:
        return ""


def _default_branch(top: Path) -> str:
    remote = _git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    usual = _git(top, "branch", "--format=%(refname:short)", "--list", "main", "master")
    return (
        remote.removeprefix("origin/")
        or usual.partition("\n")[0]
        or _git(top, "branch", "--show-current")
        or "main"
    )


def _phone_selector() -> str | None:
    from mlbench.devices.adb.server import list_devices

    try:
        phones = list_devices()
    except LabFault as fault:
        click.echo(f"No phones: {fault}")
        return None
    click.echo(f"Found {plural(len(phones), 'phone')}.")
    unready = [phone for phone in phones if phone.state != "device"]
    for phone in unready:
        click.echo(one_line(f"{phone.serial} is {phone.state}; `mlbench doctor` says what to do."))
    if len(unready) == len(phones):
        return None
    return "{kind: adb}" if unready else "{kind: adb, each: model}"  # `each` would report them
