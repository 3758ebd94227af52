"""What each device is and how it is doing, found out without taking it or changing it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Literal, TypeVar

from mlbench.base.cause import Cause, LabFault
from mlbench.base.spec import Record
from mlbench.lab.health import health_problem
from mlbench.lab.station import Station
from mlbench.results.device import Facts, Health

T = TypeVar("T")
State = Literal["ready", "busy", "unfit", "unreachable"]


class Survey(Record):
    name: str
    kind: str
    labels: list[str]
    state: State
    facts: Facts | None
    health: Health | None
    holder: str | None
    problem: Cause | None


def survey(station: Station) -> Survey:
    health = holder = problem = None
    try:
        holder = station.holder()  # worth showing even if the device does not answer
        station.connect_once()
        holder = station.holder()
        readings = station.readings()
        health = readings.health
        if unfit := health_problem(readings, station.spec):
            problem = unfit.fault().cause
    except LabFault as fault:
        problem = fault.cause
    return Survey(
        name=station.title,
        kind=station.kind,
        labels=station.labels,
        state=_state(health, holder, problem),
        facts=station.facts,
        health=health,
        holder=holder,
        problem=problem,
    )


def _state(health: Health | None, holder: str | None, problem: Cause | None) -> State:
    if health is None:
        return "unreachable"
    if holder:
        return "busy"
    return "unfit" if problem else "ready"


def on_each(stations: Sequence[Station], visit: Callable[[Station], T]) -> list[T]:
    """Visits all at once, so that one dead device holds up no other."""

    def visit_and_close(station: Station) -> T:
        with closing(station.device):
            return visit(station)

    with ThreadPoolExecutor(max(len(stations), 1)) as pool:
        try:
            return list(pool.map(visit_and_close, stations))
        except KeyboardInterrupt:
            for station in stations:
                station.device.interrupt()
            raise
