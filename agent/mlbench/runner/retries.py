"""Decides whether a case is tried again, and where."""

from collections import Counter
from dataclasses import dataclass

from mlbench.runner.verdict.evidence import Evidence
from mlbench.runner.verdict.rules import MOST_LOST_DEVICES, attempt_verdict, expected_failure_of

_MOST_LAB_FAULTS = 4


@dataclass(frozen=True)
class Placement:
    """What a case's attempts say about where its next should run."""

    excluded_devices: frozenset[str] = frozenset()
    """Another try on these is of no use."""
    lost_devices: frozenset[str] = frozenset()
    """These went down under its command."""
    avoided_devices: frozenset[str] = frozenset()
    """These let it down, and get another try only when no other is left."""


def wants_retry(evidence: Evidence) -> bool:
    case, attempts = evidence.case, evidence.attempts
    statuses = [attempt_verdict(case, attempt).status for attempt in attempts]
    if len(evidence.lost_devices) >= MOST_LOST_DEVICES:
        return False
    if statuses[-1] == "failed":
        return not expected_failure_of(case) and statuses.count("failed") <= case.spec.retries
    return attempts[-1].fault is not None and statuses.count("error") < _MOST_LAB_FAULTS


def placement_of(evidence: Evidence) -> Placement:
    faults = [(each.device, each.fault) for each in evidence.attempts if each.fault]
    times_full = Counter(device for device, fault in faults if fault.cause.code == "disk-full")
    return Placement(
        # The first time that a disk is full, the cache gives up its space.
        frozenset(name for name, fault in faults if not fault.transient or times_full[name] > 1),
        frozenset(evidence.lost_devices),
        # So that two bad devices cannot use up the tries that a good one needs.
        frozenset(device for device, _ in faults if len(faults) > 1),
    )
