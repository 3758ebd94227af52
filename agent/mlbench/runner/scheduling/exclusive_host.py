"""Gives a timed case the host to itself."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ExclusiveHost:
    """Other cases and checks share the host. They and the timed cases take turns."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: set[object] = set()
        self._invited: set[object] = set()
        """Those that waited out a timed case, and so go before the next."""
        self._cases = 0
        self._checks = 0
        self._wanting_alone = 0
        self._alone = False

    @contextmanager
    def shared(self, *, check: bool = False) -> Iterator[None]:
        """A device waits for its `check`, so that also goes ahead while a case is in the way."""
        me = object()

        def may_enter() -> bool:
            return me in self._invited or not self._wanting_alone or (check and self._cases > 0)

        with self._changed:
            self._waiting.add(me)
            self._changed.wait_for(may_enter)
            self._waiting.remove(me)
            self._invited.discard(me)
            self._count(check, +1)
        try:
            yield
        finally:
            with self._changed:
                self._count(check, -1)

    def _count(self, check: bool, change: int) -> None:
        if check:
            self._checks += change
        else:
            self._cases += change
        self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._wanting_alone += 1
            self._changed.wait_for(
                lambda: not (self._alone or self._cases or self._checks or self._invited)
            )
            self._alone = True
        try:
            yield
        finally:
            with self._changed:
                self._alone = False
                self._wanting_alone -= 1
                self._invited = set(self._waiting)
                self._changed.notify_all()
