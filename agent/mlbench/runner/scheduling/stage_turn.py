"""A worker's part in set-up: how long its device stays with a stage, and what follows."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Protocol

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.base.text import format_duration, one_line
from mlbench.devices.capabilities import spelled_out
from mlbench.devices.waiting import pause, stop_if
from mlbench.lab.setup.debts import Debt
from mlbench.lab.setup.steps import StepFailed
from mlbench.lab.station import Lease, Station
from mlbench.runner.job import Job, RunOptions
from mlbench.runner.scheduling.ready_queue import ReadyQueue
from mlbench.runner.setup import setup_of

_LONGEST_TURN_S = 300.0  # while another run waits for the device
_IDLE_POLL_S = 0.2
_RIVAL_POLL_S = 0.2, 1.0  # at random, so that two runs do not give way to each other for ever


class SetupListener(Protocol):
    def warn(self, station: Station, text: str) -> None: ...

    def setup_failed(self, station: Station, cause: Cause) -> None: ...


class StageTurn:
    def __init__(
        self,
        station: Station,
        queue: ReadyQueue,
        listener: SetupListener,
        stop: threading.Event,
        show: Callable[[str], None],
        notice: Callable[[str], None],
    ) -> None:
        self._station, self._queue, self._listener = station, queue, listener
        self._stop, self._show, self._notice = stop, show, notice
        self._since: float | None = None
        """When the set-up was completed, while it is known to hold."""
        self._teardown_failed = False
        self.tearing_down = False

    @property
    def is_ours(self) -> bool:
        """This station has the device for a stage, whose teardown is its to do."""
        return self._queue.is_owner(self._station)

    @contextmanager
    def under(self, lease: Lease) -> Iterator[None]:
        """Pays what earlier holders owe, this station among them, and in the end its own."""
        self._pay_debts()
        try:
            yield
        except Exception:
            if self.is_ours and not self._teardown_failed:
                with suppress(MlbenchError, OSError):  # it is then paid under the next lease
                    self._tear_down(lease, forgive=False)
            raise

    def set_up(self, job: Job, options: RunOptions) -> None:
        """Returns once the device is under the job's set-up, if any, and under no other run's."""
        if self._since is not None:
            return
        station = self._station
        if not self.is_ours:
            self._outwait(station.setup.rival)
            return
        self._show(f"{job.case.id}: setting up")
        try:
            asked = setup_of(job.case, station, options.pushes_of(job.case.spec))
            self._outwait(partial(station.setup.set_up, asked))
        except StepFailed as fault:
            self._listener.setup_failed(self._station, fault.cause)
            raise
        self._since = time.monotonic()
        self._queue.put_in_force(self._station)

    def _outwait(self, rival: Callable[[], Debt | None]) -> None:
        station, started, told = self._station, time.monotonic(), ""
        while debt := rival():
            whose = f"stage {one_line(debt.stage, 100)} of {spelled_out(debt.who)}"
            if (waited := time.monotonic() - started) >= station.spec.lease_timeout:
                raise LabFault(
                    "lease-timeout",
                    f"the device is still set up for {whose} after {format_duration(waited)}.",
                    "Let that run finish or stop it, or raise `lease_timeout` in the lab file.",
                    transient=False,
                )
            if whose != told:
                told = whose
                self._notice(f"waiting for the device, which is set up for {whose}")
            pause(self._stop, random.uniform(*_RIVAL_POLL_S))
            self._pay_noted(own=False)  # that run may have been killed

    def doubt(self) -> None:
        """The set-up may be gone, so it is not used again."""
        self._since = None

    def await_next_case(self, lease: Lease) -> bool:
        """False once the device is set up for no stage. Waits for cases that are not ready yet."""
        while self.is_ours:
            stop_if(self._stop)
            if self._since is None or not self._queue.stage_goes_on(self._station):
                break
            ready = self._queue.has_work(self._station)
            if lease.contended() and (
                not ready or time.monotonic() - self._since > _LONGEST_TURN_S
            ):
                break
            if ready:
                return True
            self._queue.await_change(_IDLE_POLL_S)
            lease.verify()
        if self.is_ours:
            self._tear_down(lease, forgive=self._since is None)
        return False

    def give_up(self) -> None:
        """Another run has the device now, and pays what is owed."""
        self._station.setup.close()
        self._queue.end_stage(self._station)

    def _tear_down(self, lease: Lease, forgive: bool) -> None:
        station, self._since = self._station, None
        self._queue.drain(station)
        if station.setup.owing:
            self._show("tearing down")
            lease.verify()
        self.tearing_down = True
        try:
            failure = station.setup.tear_down(cancelled=self._stop.is_set(), forgive=forgive)
        except Cancelled:
            failure = station.setup.tear_down(cancelled=True, forgive=forgive)
        finally:
            self.tearing_down = False
        if failure:
            self._listener.warn(station, failure.message)
        if failure and not forgive:
            self._teardown_failed = True
            raise LabFault(
                failure.code,
                f"the device may still be set up, since {failure.message}",
                "Correct the teardown. The device's next holder tries it once more.",
                transient=False,
            )
        self._queue.end_stage(station)

    def _pay_debts(self) -> None:
        self._since, self._teardown_failed = None, False
        self._pay_noted(own=self.is_ours)
        self._queue.end_stage(self._station)

    def _pay_noted(self, own: bool) -> None:
        station = self._station
        for debt, failure in station.setup.pay_debts(partial(station.await_boot, self._stop)):
            owed = f"stage {debt.stage} of {spelled_out(debt.who)} had left it set up"
            if failure:
                self._listener.warn(station, f"{owed}, and it may stay so: {failure.message}")
            elif not own:
                self._listener.warn(station, f"{owed}, so its teardown was run first.")
