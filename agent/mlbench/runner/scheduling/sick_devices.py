"""Holds a failure back while other devices of the same model show whether its device is sick.

Each second opinion costs a run of the case, so a device whose failures have proved real is asked
about less and less often.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from mlbench.base.cause import Cause
from mlbench.lab.station import Station
from mlbench.runner.job import Job
from mlbench.runner.retries import Placement, likeness, placement_of
from mlbench.runner.verdict.evidence import AttemptEvidence, Evidence, PassedOver
from mlbench.runner.verdict.record import opinion_folder
from mlbench.runner.verdict.rules import MOST_LOST_DEVICES
from mlbench.runner.verdict.second_opinion import (
    PASSES_ELSEWHERE,
    finding_of,
    status_of,
    suspect_of,
)

_ALWAYS_ASKED = 2  # failures of each device


@dataclass
class _History:
    """Of one device in this run."""

    cleared: int = 0
    """How often a second opinion did not blame it."""
    failures_in_a_row: int = 0
    has_passed: bool = False
    model_passes_then: int = 0
    """How many attempts had passed on its model when the last one passed on it."""
    retried: int = 0
    """Its failures that a retry on another device made up for."""

    @property
    def is_credible(self) -> bool:
        """A failure on it says something about the case."""
        return self.has_passed and self.failures_in_a_row < 2


@dataclass
class Inquiry:
    device: str
    witness: Job
    """The case that is tried again."""
    held: list[Job] = field(default_factory=list)
    """The device's later failures, which wait for the finding."""


class SickDevices:
    """The scheduler's lock guards it."""

    def __init__(self, stations: Sequence[Station]) -> None:
        self._open_to_doubt = {station.name for station in stations if station.spec.quarantine}
        self._histories: dict[str, _History] = defaultdict(_History)
        self._model_passes: Counter[Hashable] = Counter()
        self.inquiries: dict[str, Inquiry] = {}
        """The open ones, by device."""

    def note(self, evidence: Evidence) -> None:
        """Call it after each attempt."""
        last = evidence.attempts[-1]
        history, status = self._histories[last.device], status_of(evidence, last)
        if status == "failed":
            history.failures_in_a_row += 1
        elif status == "passed":
            model = likeness(last.device, last.trace.facts)
            self._model_passes[model] += 1
            history.has_passed = True
            history.failures_in_a_row, history.model_passes_then = 0, self._model_passes[model]
            if (failure := suspect_of(evidence)) and failure.device != last.device:
                self._histories[failure.device].retried += 1

    def hold(self, job: Job) -> bool:
        """Whether it must wait for the inquiry into the device on which it last failed."""
        failure = suspect_of(job.evidence)
        if failure is None or failure is not job.evidence.attempts[-1]:
            return False
        if inquiry := self.inquiries.get(failure.device):
            inquiry.held.append(job)
        return inquiry is not None

    def doubts(self, job: Job) -> Inquiry | None:
        """An inquiry that is worth opening, for a case that is due no further attempt."""
        evidence, failure = job.evidence, suspect_of(job.evidence)
        if failure is None or failure.device in self.inquiries or evidence.second_opinions:
            return None
        history = self._histories[failure.device]
        failed_on = {a.device for a in evidence.attempts if status_of(evidence, a) == "failed"}
        confirmed = len(failed_on) > 1 and any(self._histories[d].is_credible for d in failed_on)
        mended = status_of(evidence, evidence.attempts[-1]) == "passed"
        if (
            failure.device not in self._open_to_doubt
            or confirmed
            or len(evidence.lost_devices) >= MOST_LOST_DEVICES
            or (mended and (history.retried < 2 or failure.device == evidence.attempts[-1].device))
        ):
            return None
        passes = self._model_passes[likeness(failure.device, failure.trace.facts)]
        falls_behind = passes > history.model_passes_then and (
            history.failures_in_a_row >= 2**history.cleared
        )
        asked = history.cleared < _ALWAYS_ASKED or falls_behind
        return Inquiry(failure.device, job) if asked else None

    def failing(self) -> tuple[str, ...]:
        return tuple(name for name, history in self._histories.items() if history.failures_in_a_row)

    def add_opinion(self, inquiry: Inquiry, opinion: AttemptEvidence, twins: set[str]) -> None:
        """Sick devices are the idle ones, so of two, one is soon asked about the other.

        `twins` are the devices that might have been asked.
        """
        evidence, own = inquiry.witness.evidence, self._histories[opinion.device]
        earlier = {status_of(evidence, each) for each in evidence.second_opinions}
        if status_of(evidence, opinion) == "failed" and "passed" not in earlier:
            others = (self._histories[name] for name in twins - {opinion.device})
            if not own.is_credible and any(
                not each.failures_in_a_row and (each.has_passed or own.failures_in_a_row)
                for each in others
            ):
                opinion = replace(opinion, events=(*opinion.events, PassedOver()))
        inquiry.witness.evidence = replace(
            evidence, second_opinions=(*evidence.second_opinions, opinion)
        )

    def close(self, inquiry: Inquiry) -> None:
        del self.inquiries[inquiry.device]
        self._histories[inquiry.device].cleared += 1


def next_opinion(inquiry: Inquiry, failing: tuple[str, ...]) -> Job | None:
    """A copy of the case with a folder of its own, so that the case's log and files stay."""
    evidence = inquiry.witness.evidence
    if (finding := finding_of(evidence)) not in ("ask-twin", "ask-suspect"):
        return None
    case, number = evidence.case, len(evidence.second_opinions) + 1
    copy = replace(
        case,
        folder=f"{case.folder}/{opinion_folder(number)}",
        spec=case.spec.model_copy(update={"cache": False}),
    )
    known = placement_of(Evidence(case, (*evidence.attempts, *evidence.second_opinions)))
    facts = next(each.trace.facts for each in evidence.attempts if each.device == inquiry.device)
    placement = Placement(
        excluded_devices=known.excluded_devices
        | (set(known.failed_devices) if finding == "ask-twin" else set()),
        lost_devices=known.lost_devices,
        avoided_devices=known.avoided_devices,
        failed_devices=failing,
        model=known.model,
        only_device=inquiry.device if finding == "ask-suspect" else None,
        abis=facts.abis if facts else None,
    )
    return Job(Evidence(copy), inquiry.witness.planned, placement)


def reason_of(inquiry: Inquiry) -> str:
    evidence = inquiry.witness.evidence
    twins = {a.device: None for a in evidence.second_opinions if status_of(evidence, a) == "passed"}
    return (
        f"{evidence.case.id} failed on it {PASSES_ELSEWHERE} times, and in between passed each "
        f"time on {' or '.join(twins)}, of the same model."
    )


def cause_of(device: str, reason: str) -> Cause:
    return Cause(
        code="quarantined",
        blame="lab",
        message=f"{device} was quarantined: {reason}",
        remedy="Restart it, and try it with `mlbench doctor`. The next run uses it again.",
    )
