"""The options by which `run` and `plan` pick cases, and what they come to."""

import gc
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from mlbench.base.errors import InputError
from mlbench.manifest.document import Document
from mlbench.plan.case import Case, Plan
from mlbench.plan.changes import changed_files, untouched
from mlbench.plan.planner import make_plan
from mlbench.plan.selection import Selection, select
from mlbench.plan.shards import shard_of, shard_record
from mlbench.results.store import read_results

T = TypeVar("T")
DEFAULT_OUT = Path("mlbench-results")
PATH = click.Path(path_type=Path)

manifest_argument = click.argument("manifest", required=False, type=PATH)
set_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Override one of `vars`."
)


@dataclass(frozen=True)
class Choice:
    settings: Sequence[str] = ()
    texts: Sequence[str] = ()
    ids: Sequence[str] = ()
    tags: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    durations: Path | None = None
    changed_since: str | None = None


def _tags(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
    return [tag.strip() for text in given for tag in text.split(",") if tag.strip()]


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if not text:
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f'"{text}" is not I/N with I from 1 to N, such as 2/3.')
    return int(match[1]), int(match[2])


_OPTIONS = (
    set_option,
    click.option(
        "-k", "texts", multiple=True, metavar="TEXT", help="Only cases whose id holds this text."
    ),
    click.option("--case", "ids", multiple=True, metavar="ID", help="Only exactly this case."),
    click.option(
        "--tags", multiple=True, metavar="A,B", callback=_tags, help="Only cases with any of these."
    ),
    click.option("--shard", metavar="I/N", callback=_shard, help="Only the I-th of N parts."),
    click.option("--durations", type=PATH, help="Balance the shards by these earlier results."),
    click.option(
        "--changed-since", metavar="REF", help="Skip stages whose `paths` are as in this git ref."
    ),
)


def choice_options(command: Callable[..., T]) -> Callable[..., T]:
    """Adds the options, and hands them to the command as one argument, `choice`."""

    @wraps(command)
    def with_choice(*args: Any, **options: Any) -> T:
        given = {field.name: options.pop(field.name) for field in fields(Choice)}
        return command(*args, choice=Choice(**given), **options)

    for option in reversed(_OPTIONS):
        option(with_choice)
    return with_choice


def planned(document: Document, root: Path, out: Path, settings: Sequence[str]) -> Plan:
    """Mistakes stay in the document, so that the caller can add its own before it reports them."""
    gc.disable()  # a plan makes many objects and no garbage; collecting would double the time
    try:
        return make_plan(document, root, out.absolute(), settings)
    finally:
        gc.freeze()
        gc.enable()


def only_red(plan: Plan, choice: Choice, out: Path) -> Choice | None:
    """The choice narrowed to what is red in the output folder, or None when that is green."""
    earlier = read_results(out)
    if not earlier.exit_code:
        return None
    red = {case.planned_id for case in earlier.cases if case.red or case.blocked}
    if not red:
        raise InputError(f"{out} is red, but none of its cases is: {earlier.message}")
    asked = select(plan.cases, choice.texts, choice.ids, choice.tags)
    if not (ids := [case.id for case in asked if case.id in red]):
        raise InputError(
            f"the red cases in {out} are not among those of this manifest and selection.",
            "Give the manifest and the options of that run.",
        )
    # The folder holds one shard already: to split it again would drop red cases.
    return replace(choice, ids=ids, texts=(), tags=(), shard=None, changed_since=None)


def chosen(plan: Plan, choice: Choice, manifest: Path | None) -> Selection:
    cases = select(plan.cases, choice.texts, choice.ids, choice.tags)
    left_out: dict[Case, str] = {}
    if choice.changed_since and any(case.spec.paths for case in cases):
        changed = changed_files(plan.root, choice.changed_since)
        idle = untouched(cases, plan.root, changed)
        if manifest is None or manifest.resolve() not in changed:
            reason = f"none of its `paths` changed since {choice.changed_since}."
            left_out = dict.fromkeys(idle, reason)
    if choice.shard is None:
        return Selection(plan.name, cases, left_out)
    durations: dict[str, float] = defaultdict(float)
    for case in read_results(choice.durations).cases if choice.durations else ():
        durations[case.planned_id] += case.duration_s
    mine = shard_of(cases, *choice.shard, durations)
    return Selection(plan.name, mine, left_out, shard_record(cases, *choice.shard))
