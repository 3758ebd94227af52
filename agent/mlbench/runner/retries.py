"""Decides whether a case is tried again, and what its attempts come to."""

from mlbench.base.cause import Cause, LabFault
from mlbench.devices.protocol import WentDown
from mlbench.lab.station import Station
from mlbench.results.run import Attempt, CaseResult
from mlbench.runner.job import Job, red_fields

_MOST_LAB_FAULTS = 4
_MOST_LOST_DEVICES = 2
_NEVER_RAN = ("command-not-found", "not-executable", "missing-library", "wrong-abi")


def after_attempt(
    job: Job, result: CaseResult, fault: LabFault | None, station: Station
) -> CaseResult | None:
    """Notes the attempt in the job. Gives the final result, or None for another try."""
    note_attempt(job, result)
    if fault:
        return _after_lab_fault(job, result, fault, station)
    failures = sum(attempt.status == "failed" for attempt in job.attempts)
    expected = job.case.spec.expect_failure
    if expected and expected.reason:
        return _against_expectation(job, result, expected.reason, expected.contains)
    if result.status == "failed" and failures <= job.case.spec.retries:
        return None
    if failures and result.status == "passed":
        return result.model_copy(update={"flaky": True})
    return job.last


def note_attempt(job: Job, result: CaseResult) -> None:
    if job.last is None or job.last.status != "failed" or result.status == "failed":
        job.last = result  # a failure that no retry has cleared outlasts a lab fault
    job.attempts.append(
        Attempt(
            device=result.device or "",
            status=result.status,
            message=result.message,
            code=result.cause.code if result.cause else "",
            duration_s=result.duration_s,
        )
    )


def _after_lab_fault(
    job: Job, result: CaseResult, fault: LabFault, station: Station
) -> CaseResult | None:
    device = station.name
    faults = [attempt for attempt in job.attempts if attempt.status == "error"]
    times_full = sum((each.device, each.code) == (device, "disk-full") for each in faults)
    if not fault.passing or times_full > 1:  # the first time, the cache gave up its space
        job.excluded_devices |= {device}
    if isinstance(fault, WentDown):
        job.lost_devices += (device,)
        job.shared_device |= len(station.spec.slots) > 1
    if len(faults) > 1:  # so that two bad devices cannot use up the tries that a good one needs
        job.avoided_devices |= {each.device for each in faults}
    if len(job.lost_devices) < _MOST_LOST_DEVICES:
        return job.last if len(faults) >= _MOST_LAB_FAULTS else None
    if len(set(job.lost_devices)) > 1 and not job.shared_device:
        return _takes_down_devices(job, result)
    return _under_suspicion(job, result, fault) if job.last is result else job.last


def _takes_down_devices(job: Job, result: CaseResult) -> CaseResult:
    cause = Cause(
        code="takes-down-devices",
        blame="model",
        message=f"it takes down each device it runs on: {' and '.join(job.lost_devices)}.",
        remedy="Look for a driver crash or a run on memory. It was not given a third device.",
        details=[f"{each.device}: {each.message}" for each in job.attempts],
    )
    return result.model_copy(update=red_fields(cause) | {"place": job.case.source.place("run")})


def _under_suspicion(job: Job, result: CaseResult, fault: LabFault) -> CaseResult:
    test = "Running it alone" if job.shared_device else "A second device"
    doubt = f"A device went down twice under this case. {test} would show if the case does that."
    return result.model_copy(update=red_fields(fault.cause.model_copy(update={"details": [doubt]})))


def _against_expectation(job: Job, result: CaseResult, reason: str, contains: str) -> CaseResult:
    never_ran = result.cause is not None and result.cause.code in _NEVER_RAN
    if result.status == "failed" and contains in result.message and (contains or not never_ran):
        return result.model_copy(update={"status": "passed", "expected_failure": reason})
    if result.status != "passed":
        return result
    cause = Cause(
        code="unexpected-pass",
        blame="model",
        message=f"it passed, but is marked as failing: {reason}",
        remedy="If it is mended, remove `expect_failure`.",
    )
    place = job.case.source.place("expect_failure")
    return result.model_copy(update=red_fields(cause) | {"place": place})
