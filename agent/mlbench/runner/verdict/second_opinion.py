"""Whether a failure belongs to one device, by further tries on it and on others of its model."""

from typing import Literal

from mlbench.runner.verdict.evidence import AttemptEvidence, Evidence, PassedOver
from mlbench.runner.verdict.rules import MOST_LOST_DEVICES, attempt_verdict

PASSES_ELSEWHERE = 3
"""With as many failures between them. A case that fails at random does that once in 29 at most."""
_MOST_LAB_FAULTS = 3

Finding = Literal["ask-twin", "ask-suspect", "sick", "real", "flaky", "unknown"]


def suspect_of(evidence: Evidence) -> AttemptEvidence | None:
    """The last attempt that failed."""
    failed = (a for a in evidence.attempts[::-1] if status_of(evidence, a) == "failed")
    return next(failed, None)


def status_of(evidence: Evidence, attempt: AttemptEvidence) -> str:
    return attempt_verdict(evidence.case, attempt).status


def finding_of(evidence: Evidence) -> Finding:
    """A twin and the suspect take turns, and one result that does not fit ends it."""
    opinions = [each for each in evidence.second_opinions if not each.all(PassedOver)]
    statuses = [status_of(evidence, each) for each in opinions]
    judged = [status for status in statuses if status != "error"]
    if "skipped" in judged:
        return "unknown"
    if "failed" in judged[::2]:
        return "real"
    if "passed" in judged[1::2]:
        return "flaky"
    if judged.count("passed") >= PASSES_ELSEWHERE:
        return "sick"
    lost = len(evidence.lost_devices) + sum(bool(a.fault and a.fault.went_down) for a in opinions)
    if lost >= MOST_LOST_DEVICES or statuses.count("error") > _MOST_LAB_FAULTS:
        return "unknown"
    return "ask-suspect" if len(judged) % 2 else "ask-twin"
