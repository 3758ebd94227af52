"""Turns a case whose selector has `each` into one job for each device, or each model."""

import glob
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mlbench.base.errors import MlbenchError
from mlbench.lab.selector import Selector
from mlbench.lab.station import Station
from mlbench.plan.case import Case
from mlbench.plan.folders import FolderNames
from mlbench.runner.job import Job, Watcher
from mlbench.runner.verdict.evidence import Evidence


def connection_threads(
    cases: Sequence[Case], stations: Sequence[Station], stop: threading.Event, watcher: Watcher
) -> list[threading.Thread]:
    """Threads that connect to the stations whose models must be known before the run."""

    def contact(station: Station) -> None:
        with suppress(MlbenchError):  # its own job will report it
            station.connect(stop, partial(watcher.notice, station.title))

    selectors = [case.spec.device for case in cases if case.spec.device.each]
    return [
        threading.Thread(target=contact, args=[station], daemon=True)
        for station in stations
        if any(each.admits(station.name, station.kind, station.labels) for each in selectors)
    ]


def jobs_of(cases: Sequence[Case], stations: Sequence[Station]) -> list[Job]:
    folders = FolderNames(case.folder for case in cases)
    jobs = []
    for case in cases:
        selector = case.spec.device
        narrowed = _narrowed(selector, stations) if selector.each and not case.spec.skip else {}
        for model, device in narrowed.items():
            part = replace(
                case,
                id=f"{case.id}@{model}",
                origin=case.id,
                folder=folders.new(f"{case.id}@{model}", [case.folder, model]),
                spec=case.spec.model_copy(update={"device": device}),
            )
            jobs.append(Job(Evidence(part), case))
        if not narrowed:
            jobs.append(Job(Evidence(case), case))
    return jobs


def _narrowed(selector: Selector, stations: Sequence[Station]) -> dict[str, Selector]:
    """A device that did not answer may be a model of its own, so it is asked for by name."""
    narrowed = {}
    for station in stations:
        facts = station.facts
        if not selector.admits(station.name, station.kind, station.labels):
            continue
        by_name = selector.each == "device" or not (facts and facts.model)
        if facts is None or (by_name and selector.fits(facts)):
            narrowed[station.name] = selector.model_copy(update={"name": station.name})
        elif selector.fits(facts):
            narrowed[facts.model] = selector.model_copy(update={"model": glob.escape(facts.model)})
    return dict(sorted(narrowed.items()))
