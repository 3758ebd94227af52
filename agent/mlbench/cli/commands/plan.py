"""`mlbench plan`."""

import json
from pathlib import Path
from typing import Any

import click

from mlbench.base.secrets import masker
from mlbench.base.text import one_line, plural
from mlbench.cli.options.selection import (
    PATH,
    choice_options,
    manifest_argument,
)
from mlbench.manifest.find import find_manifest, find_yaml
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.yaml import read_yaml
from mlbench.plan.case import Case
from mlbench.plan.choice import Choice, chosen
from mlbench.plan.planner import make_plan
from mlbench.plan.selection import Selection
from mlbench.plan.shards import leaves
from mlbench.results.folder import DEFAULT_OUT
from mlbench.results.secrets import masked_data

_MOST_JOBS_IN_A_MATRIX = 256  # GitHub's limit


@click.command("plan")
@manifest_argument
@click.option("--lab", type=PATH, envvar="MLBENCH_LAB", help="For --changed-since: the lab file.")
@choice_options
@click.option("-v", "--verbose", is_flag=True, help="Also show each case's files and command.")
@click.option("--json", "as_json", is_flag=True, help="Print the cases as JSON.")
@click.option(
    "--github-matrix",
    type=click.IntRange(1, _MOST_JOBS_IN_A_MATRIX),
    metavar="N",
    help="Print a `strategy.matrix` of at most N shards.",
)
def command(
    manifest: Path | None,
    lab: Path | None,
    choice: Choice,
    verbose: bool,
    as_json: bool,
    github_matrix: int | None,
) -> None:
    """List the cases of a manifest, without touching a device.

    \b
    Example:
      mlbench plan --tags level0 --shard 1/2 --verbose
    """
    path = find_manifest(manifest)
    plan = make_plan(
        read_yaml(path), path.parent.resolve(), DEFAULT_OUT.absolute(), choice.settings
    )
    raise_any(plan.mistakes)
    selection = chosen(plan, choice, [*plan.document.files, *([find_yaml(lab)] if lab else [])])
    if github_matrix:
        count = max(min(github_matrix, len(leaves(selection.cases))), 1)
        click.echo(json.dumps({"shard": [f"{index}/{count}" for index in range(1, count + 1)]}))
    elif as_json:
        cases = [_described(case, selection) for case in selection.cases]
        click.echo(json.dumps(masked_data({"name": plan.name, "cases": cases}, masker())))
    else:
        width = min(max((len(case.id) for case in selection.cases), default=0), 60)
        lines = [
            line for case in selection.cases for line in _lines(case, selection, width, verbose)
        ]
        shown = map(one_line, map(masker().text, lines))
        click.echo("\n".join([*shown, plural(len(selection.cases), "case")]))


def _skip_reason(case: Case, selection: Selection) -> str:
    return case.spec.skip or selection.left_out.get(case, "")


def _described(case: Case, selection: Selection) -> dict[str, Any]:
    return {
        "id": case.id,
        "stage": case.stage,
        "matrix": case.matrix,
        "device": str(case.spec.device),
        "tags": case.spec.tags,
        "needs": [needed.id for group in case.needs for needed in group.cases],
        "run": case.spec.run,
        "skip": _skip_reason(case, selection),
    }


def _lines(case: Case, selection: Selection, width: int, verbose: bool) -> list[str]:
    notes = [f"on {case.spec.device}"]
    for group in case.needs:
        if len(group.cases) == 1:
            notes.append(f"after {group.cases[0].id}")
        elif group.cases:
            notes.append(f"after {plural(len(group.cases), 'case')} of {group.stage}")
    if reason := _skip_reason(case, selection):
        notes.append(f"skipped: {reason}")
    lines = [f"{case.id:<{width}}  {'; '.join(notes)}"]
    if verbose:
        spec = case.spec
        lines += [f"  tree   {spec.checkout}"] if spec.checkout else []
        lines += [
            f"  push   {push.origin}{f' as {push.to}' if push.to else ''}" for push in spec.push
        ]
        lines += [f"  env    {name}={value}" for name, value in spec.env.items()]
        if settings := spec.device_settings:
            lines.append(f"  hold   {settings.model_dump_json(exclude_unset=True)}")
        run = "host" if spec.run_on == "host" else "run"
        for word, script in (("setup", spec.setup), (run, spec.run), ("undo", spec.teardown)):
            lines += [f"  {word:6} {line}" for line in script.rstrip("\n").split("\n") if script]
        lines += [f"  pull   {pattern}" for pattern in spec.pull]
        lines += [
            f"  check  {kind} {check.model_dump_json(exclude_unset=True, by_alias=True)}"
            for kind, check in spec.each_check()
        ]
        lines += [f"  metric {name}" for name in spec.metrics]
    return lines
