"""The options that `run`, `merge` and `report` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from mlbench.results.folder import DEFAULT_OUT, retire_if_green

T = TypeVar("T")


class WritesResults(click.Command):
    """A command whose bad arguments, too, leave no earlier green behind in `--out`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            lenient = {"resilient_parsing": True, "ignore_unknown_options": True}
            given = self.make_context(ctx.info_name, args, ctx.parent, **lenient).params
            out = Path(given.get("out") or DEFAULT_OUT)
            if out not in (given.get("folders") or ()):
                retire_if_green(out)
            raise


def report_options(command: Callable[..., T]) -> Callable[..., T]:
    strict = click.option(
        "--strict-junit", is_flag=True, help="Write only what the JUnit schemas allow."
    )
    history = click.option(
        "--history",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder of earlier results, for trends and to tell new failures from old.",
    )
    return strict(history(command))
