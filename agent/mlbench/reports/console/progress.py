"""Chooses what the console shows while a run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlbench.reports.console.plain import Progress
from mlbench.reports.console.terminal import is_terminal


@contextmanager
def progress_for(total: int) -> Iterator[Progress]:
    if not is_terminal():
        yield Progress(total)
        return
    from mlbench.reports.console.live import LiveProgress  # rich is slow to import

    with LiveProgress(total).shown() as progress:
        yield progress
