"""Puts a deadline on a call that may block for good."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from mlbench.base.errors import Cancelled

T = TypeVar("T")

POLL_S = 0.1


class DeadlineCall(Generic[T]):
    """A call in a thread of its own. `discard` gets a result that came too late."""

    def __init__(self, call: Callable[[], T], discard: Callable[[T], object] | None = None) -> None:
        self._started = time.monotonic()
        self._ended: float | None = None
        self._done = threading.Event()
        self._lock = threading.Lock()
        self._results: list[T] = []
        self._error: Exception | None = None
        self._abandoned = False
        self._discard = discard
        threading.Thread(target=self._work, args=(call,), daemon=True).start()

    def _work(self, call: Callable[[], T]) -> None:
        try:
            result = call()
            with self._lock:
                self._results.append(result)
                late = self._abandoned
            if late and self._discard:
                self._discard(result)
        except Exception as error:
            self._error = error
        finally:
            self._ended = time.monotonic()
            self._done.set()

    @property
    def seconds(self) -> float:
        """How long it took, or has taken so far."""
        return (self._ended or time.monotonic()) - self._started

    def wait(self, seconds: float = 0) -> bool:
        """Whether it has finished. Raises what the call raised."""
        finished = self._done.wait(seconds)
        if finished and self._error:
            raise self._error
        return finished

    def result(self, seconds: float, cancel: threading.Event, late: Exception) -> T:
        """Raises `late` if the call has not returned `seconds` after it began."""
        while not self.wait(POLL_S):
            if cancel.is_set() or self.seconds > seconds:
                with self._lock:
                    self._abandoned = not self._results
                if self._abandoned:
                    raise Cancelled if cancel.is_set() else late
        return self._results[0]
