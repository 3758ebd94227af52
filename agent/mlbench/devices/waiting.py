"""Waits that end: with a cancelled run, or at their deadline."""

import select
import threading
import time
from collections.abc import Callable, Iterable

from mlbench.base.errors import Cancelled

Notice = Callable[[str], None]
"""Tells the user what is being waited for."""


def stop_if(cancel: threading.Event) -> None:
    if cancel.is_set():
        raise Cancelled


def pause(cancel: threading.Event, seconds: float) -> None:
    cancel.wait(max(seconds, 0))
    stop_if(cancel)


def ready(descriptors: Iterable[int], event: int, timeout: float) -> list[int]:
    """Not `select`, which fails on the high descriptors of a large lab."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, event)
    return [descriptor for descriptor, _ in poller.poll(max(timeout, 0) * 1000)]


def first_output(read: Callable[[float], bytes], timeout: float) -> bytes | None:
    """`Channel.receive`, from a read that may return early and empty, or raise `EOFError`."""
    deadline = time.monotonic() + timeout
    try:
        while not (data := read(max(deadline - time.monotonic(), 0))):
            if time.monotonic() >= deadline:
                return None
    except EOFError:
        return b""
    return data
