"""The options by which `run` and `plan` pick cases."""

import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from mlbench.plan.choice import Choice

T = TypeVar("T")
PATH = click.Path(path_type=Path)

manifest_argument = click.argument("manifest", required=False, type=PATH)
set_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Override one of `vars`."
)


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
