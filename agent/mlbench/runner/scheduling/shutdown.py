"""Ends a run's workers, and waits for the teardowns that they owe."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlbench.runner.scheduling.worker import Worker

_CANCEL_WAIT_S = 3.0  # of the 5 s in which a cancelled run must have written its reports
_CLEAN_UP_WAIT_S = 10.0
_CANCELLED_TEARDOWN_S = 6.0  # GitHub's runner sends its second signal after 7.5 s


@dataclass(frozen=True)
class Shutdown:
    workers: Sequence[Worker]
    stop: Callable[[], None]
    is_cancelled: Callable[[], bool]
    """Waits a moment for a cancel."""

    def after_last_case(self) -> None:
        # First, since a stop would cut short the reconnection that a teardown may need.
        if self._await_teardowns(math.inf):
            self._stop_workers(_CLEAN_UP_WAIT_S, interrupt=False)
        else:
            self.after_cancel()

    def after_cancel(self) -> None:
        deadline = time.monotonic() + _CANCELLED_TEARDOWN_S
        self._stop_workers(_CANCEL_WAIT_S, interrupt=True)
        self._await_teardowns(deadline)

    def after_fail_fast(self) -> None:
        self._stop_workers(_CANCEL_WAIT_S, interrupt=True)
        self._await_teardowns(math.inf)

    def _await_teardowns(self, deadline: float) -> bool:
        """False if a cancel ended the wait."""
        for worker in self.workers:
            while worker.is_alive() and worker.turn.is_ours and time.monotonic() < deadline:
                if self.is_cancelled():
                    return False
        return True

    def _stop_workers(self, seconds: float, *, interrupt: bool) -> None:
        deadline = time.monotonic() + seconds
        self.stop()
        for worker in self.workers:
            if (interrupt or worker.connecting) and not worker.turn.tearing_down:
                threading.Thread(target=worker.station.interrupt, daemon=True).start()
        for worker in self.workers:
            if thread := worker.checker if worker.connecting else worker:
                thread.join(max(deadline - time.monotonic(), 0))
