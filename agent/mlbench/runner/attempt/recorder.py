"""Collects the evidence of an attempt as it happens."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event as Signal

from mlbench.base.cause import CaseFault, LabFault
from mlbench.base.errors import Cancelled, InputError
from mlbench.devices.protocol import WentDown
from mlbench.lab.station import Station
from mlbench.results.device import Health
from mlbench.runner.faults import HostFault, unforeseen
from mlbench.runner.verdict.evidence import (
    AttemptEvidence,
    DeviceFault,
    Event,
    Interrupted,
    Problem,
    Trace,
)


class Recorder:
    """Events can be added and read, from any thread, but never changed or taken back."""

    def __init__(self, station: Station, health: Health, stop: Signal) -> None:
        self.trace = Trace(station.facts, health)
        self.fault: LabFault | None = None
        """What the device did wrong, for its worker to recover from."""
        self._station, self._stop = station, stop
        self._events: list[Event] = []

    def note(self, *events: Event) -> None:
        self._events += events

    def evidence(self) -> AttemptEvidence:
        shared = len(self._station.spec.slots) > 1
        return AttemptEvidence(self._station.name, tuple(self._events), shared, self.trace)

    @contextmanager
    def timing(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            total = self.trace.duration_s + time.monotonic() - started
            self.trace = replace(self.trace, duration_s=round(total, 3))

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            self.note(Interrupted())
        except (CaseFault, HostFault) as fault:
            self.note(Problem(fault.cause))
        except LabFault as fault:
            self.fault = self.fault or fault
            event = DeviceFault(fault.cause, fault.transient, isinstance(fault, WentDown))
            self.note(Interrupted() if self._stop.is_set() else event)  # stopping cuts the link
        except InputError as error:
            self.note(Problem(CaseFault("bad-input", error.message, error.remedy).cause))
        except Exception as error:
            self.note(Problem(unforeseen(error)))
