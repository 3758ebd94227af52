"""Says how far a download has come."""

import time
from collections.abc import Callable

from mlbench.base.text import format_size

_ACTIVITY_S = 0.2
_NOTICE_S = 15


class DownloadProgress:
    """A terminal gets a live row. A log gets a line at the start, and one now and then."""

    def __init__(
        self, name: str, activity: Callable[[str], None], notice: Callable[[str], None]
    ) -> None:
        self._name, self._activity, self._notice = name, activity, notice
        self._next_activity = self._next_notice = 0.0
        self._first: tuple[float, int] | None = None
        self._shown = False

    def waiting(self) -> None:
        self._show(f"waiting for the download of {self._name}")

    def end(self) -> None:
        if self._shown:
            self._show("")

    def _show(self, text: str) -> None:
        self._shown = True
        self._activity(text)

    def report(self, done: int, total: int | None) -> None:
        if (now := time.monotonic()) < self._next_activity:
            return
        self._next_activity = now + _ACTIVITY_S
        amount = f"{done * 100 // total}% of {format_size(total)}" if total else format_size(done)
        text = f"downloading {self._name}: {amount}"
        if self._first and done > self._first[1]:
            text += f", at {format_size((done - self._first[1]) / (now - self._first[0]))}/s"
        else:
            self._first = now, done
        self._show(text)
        if now >= self._next_notice:
            self._next_notice = now + _NOTICE_S
            self._notice(text)
