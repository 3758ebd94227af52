"""Spreads work over the cores. NumPy, zlib and reads all release the interpreter's lock."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # more would wait for the interpreter's lock, and each holds buffers


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_THREADS)


def in_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    last: Callable[[Result], bool] = lambda _: False,
) -> list[Result]:
    """As a plain loop would: results in order up to the first `last` one, or the first error."""
    done: dict[int, Result | Exception] = {}
    turns = iter(range(len(items)))
    stop = threading.Event()

    def loop() -> None:
        with np.errstate(all="ignore"):  # NaN and overflow are findings, not accidents
            while not stop.is_set() and (at := next(turns, None)) is not None:
                try:
                    done[at] = result = work(items[at])
                    if last(result):
                        stop.set()
                except Exception as error:
                    done[at] = error
                    stop.set()

    others = [threading.Thread(target=loop) for _ in range(min(threads, len(items)) - 1)]
    for thread in others:
        thread.start()
    try:
        loop()
    finally:
        stop.set()
        for thread in others:
            thread.join()
    results = []
    for at in range(len(done)):
        outcome = done[at]
        if isinstance(outcome, Exception):
            raise outcome
        results.append(outcome)
        if last(outcome):
            break
    return results
