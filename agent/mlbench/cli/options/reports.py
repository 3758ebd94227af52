"""The options that `run`, `merge` and `report` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

T = TypeVar("T")


def report_options(command: Callable[..., T]) -> Callable[..., T]:
    strict = click.option(
        "--strict-junit", is_flag=True, help="Write only what the JUnit schemas allow."
    )
    history = click.option(
        "--history",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder of earlier results, from which the report draws trends.",
    )
    return strict(history(command))
