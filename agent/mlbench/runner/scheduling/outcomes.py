"""What follows an attempt: a retry, a second opinion, a quarantine, or the case's result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from mlbench.base.cause import Cause
from mlbench.lab.station import Station
from mlbench.results.run import Quarantine
from mlbench.runner.job import Job, Watcher
from mlbench.runner.retries import placement_of, wants_retry
from mlbench.runner.scheduling import sick_devices
from mlbench.runner.scheduling.ready_queue import ReadyQueue
from mlbench.runner.scheduling.sick_devices import Inquiry, SickDevices
from mlbench.runner.verdict.evidence import AttemptEvidence, Quarantined
from mlbench.runner.verdict.rules import attempt_verdict
from mlbench.runner.verdict.second_opinion import finding_of, status_of


class Desk(Protocol):
    def offer(self, jobs: Iterable[Job]) -> None: ...

    def finish(self, job: Job) -> None: ...

    def withdraw(self, device: str, cause: Cause) -> None:
        """Gives the device no further case."""


class Outcomes:
    """The scheduler's lock guards it."""

    def __init__(
        self,
        stations: Sequence[Station],
        queue: ReadyQueue,
        desk: Desk,
        watcher: Watcher,
        may_inquire: Callable[[], bool],
    ) -> None:
        self._queue, self._desk, self._watcher = queue, desk, watcher
        self._may_inquire = may_inquire
        self._sick = SickDevices(stations)
        self._opinions: dict[Job, Inquiry] = {}
        self._unsettled: dict[Job, None] = {}
        """The jobs that have had an attempt, and have no result."""
        self._quarantined: dict[str, Quarantine] = {}

    @property
    def quarantined(self) -> list[Quarantine]:
        return list(self._quarantined.values())

    def is_opinion(self, job: Job) -> bool:
        return job in self._opinions

    def waiting(self) -> list[Job]:
        """The jobs whose attempts are over, and whose results are held back."""
        return [job for each in self._sick.inquiries.values() for job in (each.witness, *each.held)]

    def forget(self, job: Job) -> None:
        self._unsettled.pop(job, None)

    def attempted(self, job: Job) -> None:
        self._unsettled[job] = None
        self._sick.note(job.evidence)
        self._discount_failures(job)
        self._decide(job)

    def opinion_given(self, job: Job, opinion: AttemptEvidence | None) -> None:
        """`opinion` is None if no device could be had for it."""
        inquiry = self._opinions.pop(job)
        if opinion:
            self._sick.add_opinion(inquiry, opinion, self._queue.devices_for(job))
        if not (opinion and self._ask(inquiry)):
            self._conclude(inquiry)

    def _decide(self, job: Job, may_inquire: bool = True) -> None:
        last = job.evidence.attempts[-1]
        if wants_retry(job.evidence):
            if not last.all(Quarantined) and self._queue.has_station(job):
                why = attempt_verdict(job.case, last).message
                self._watcher.notice(last.device, f"{job.case.id} will be tried again: {why}")
            self._desk.offer([job])
        elif not (self._sick.hold(job) or (may_inquire and self._inquire(job))):
            self._desk.finish(job)

    def _inquire(self, job: Job) -> bool:
        inquiry = self._sick.doubts(job) if self._may_inquire() else None
        if inquiry is None or not self._ask(inquiry):
            return False
        self._sick.inquiries[inquiry.device] = inquiry
        asked = f"{job.case.id} failed here, so another device of this model will try it."
        self._watcher.notice(inquiry.device, asked)
        return True

    def _ask(self, inquiry: Inquiry) -> bool:
        opinion = sick_devices.next_opinion(inquiry, self._sick.failing())
        if opinion is None or not self._queue.add_beside(opinion, inquiry.witness):
            return False
        self._opinions[opinion] = inquiry
        return True

    def _conclude(self, inquiry: Inquiry) -> None:
        self._sick.close(inquiry)
        if finding_of(inquiry.witness.evidence) == "sick":
            self._quarantine(inquiry)
        self._decide(inquiry.witness, may_inquire=False)
        for job in inquiry.held[::-1]:  # the latest has the least in common with the witness
            self._decide(job)

    def _quarantine(self, inquiry: Inquiry) -> None:
        device, reason = inquiry.device, sick_devices.reason_of(inquiry)
        self._quarantined[device] = Quarantine(device=device, reason=reason)
        self._watcher.notice(device, f"quarantined: {reason}")
        for job in self._unsettled:
            self._discount_failures(job)
        self._desk.withdraw(device, sick_devices.cause_of(device, reason))

    def _discount_failures(self, job: Job) -> None:
        attempts = list(job.evidence.attempts)
        for index, attempt in enumerate(attempts):
            known = self._quarantined.get(attempt.device)
            if known and status_of(job.evidence, attempt) == "failed":
                mark = Quarantined(sick_devices.cause_of(known.device, known.reason))
                attempts[index] = replace(attempt, events=(*attempt.events, mark))
                cases = list(dict.fromkeys([*known.cases, job.case.id]))
                self._quarantined[known.device] = known.model_copy(update={"cases": cases})
                job.evidence = replace(job.evidence, attempts=tuple(attempts))
                job.placement = placement_of(job.evidence)
