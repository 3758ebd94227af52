"""Decides whether a case is tried again, and where."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from mlbench.results.device import Facts
from mlbench.runner.verdict.evidence import Evidence, Quarantined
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
    failed_devices: tuple[str, ...] = ()
    """It failed on these, once for each time."""
    model: Hashable | None = None
    """The likeness of the device on which it failed. A pass on another model would hide that."""
    only_device: str | None = None
    abis: list[str] | None = None
    """One model can have a 32-bit and a 64-bit system, and a fault may follow either."""

    def allows(self, name: str, facts: Facts | None) -> bool:
        """A device that has not answered yet may be of any model."""
        return (
            name not in self.excluded_devices
            and self.only_device in (None, name)
            and (facts is None or self.model in (None, likeness(name, facts)))
            and (facts is None or self.abis in (None, facts.abis))
        )

    def reluctance(self, name: str) -> tuple[bool, bool, int]:
        return (
            name in self.lost_devices,
            name in self.avoided_devices,
            self.failed_devices.count(name),
        )


def likeness(name: str, facts: Facts | None) -> Hashable:
    """Equal for devices on which a case should do the same. An unknown model is like no other."""
    if facts is None or not facts.model:
        return name
    image = facts.address if facts.kind == "container" else ""
    return facts.kind, facts.model, facts.soc, facts.os, facts.gpu, tuple(facts.labels), image


def wants_retry(evidence: Evidence) -> bool:
    case, attempts = evidence.case, evidence.attempts
    statuses = [attempt_verdict(case, attempt).status for attempt in attempts]
    if len(evidence.lost_devices) >= MOST_LOST_DEVICES:
        return False
    if statuses[-1] == "failed":
        return not expected_failure_of(case) and statuses.count("failed") <= case.spec.retries
    if attempts[-1].all(Quarantined):
        return True
    faults = statuses.count("error") - sum(bool(each.all(Quarantined)) for each in attempts)
    return attempts[-1].fault is not None and faults < _MOST_LAB_FAULTS


def placement_of(evidence: Evidence) -> Placement:
    faults = [(each.device, each.fault) for each in evidence.attempts if each.fault]
    times_full = Counter(device for device, fault in faults if fault.cause.code == "disk-full")
    failed = [
        each
        for each in evidence.attempts
        if each.all(Quarantined) or attempt_verdict(evidence.case, each).status == "failed"
    ]
    return Placement(
        # The first time that a disk is full, the cache gives up its space.
        frozenset(name for name, fault in faults if not fault.transient or times_full[name] > 1),
        frozenset(evidence.lost_devices),
        # So that two bad devices cannot use up the tries that a good one needs.
        frozenset(device for device, _ in faults if len(faults) > 1),
        tuple(each.device for each in failed),
        likeness(failed[0].device, failed[0].trace.facts) if failed else None,
    )
