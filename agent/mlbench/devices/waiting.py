"""Waits that a cancelled run cuts short."""

import threading
from collections.abc import Callable

from mlbench.base.errors import Cancelled

Notice = Callable[[str], None]
"""Tells the user what is being waited for."""


def stop_if(cancel: threading.Event) -> None:
    if cancel.is_set():
        raise Cancelled


def pause(cancel: threading.Event, seconds: float) -> None:
    cancel.wait(max(seconds, 0))
    stop_if(cancel)
