"""Turns the end of a command into evidence: accepted, a skip, the model's fault or the lab's."""

import re
from collections.abc import Callable

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled
from mlbench.base.output import Output
from mlbench.base.text import format_duration, one_line
from mlbench.checks.ending import ending
from mlbench.devices.protocol import Exit
from mlbench.lab import known_errors
from mlbench.manifest.model import Stage
from mlbench.metrics import fallback
from mlbench.runner.verdict.evidence import (
    BadExit,
    DeviceFault,
    Evidence,
    ProcessRun,
    SkipAsked,
    UnexplainedExit,
)

EXPLAINED_BYTES = 32 * 1024

_CRASHES = (132, 134, 136, 139)  # SIGILL, SIGABRT, SIGFPE and SIGSEGV come from the program itself
_SHUTDOWNS = (129, 137, 143)  # SIGHUP, SIGKILL and SIGTERM are how a device goes down
_SHELL_REFUSALS = (126, 127)
_LOADER_CAUSES = (
    "command-not-found",
    "not-executable",
    "missing-library",
    "missing-symbol",
    "text-file-busy",
    "unloadable",
    "wrong-abi",
)
_SHELL = r"^(?:[EW]: )?\S*(?:sh|eval|/script)(?:\[\d+\])?: (?:.*: )?"
_INTERPRETER_REFUSALS = re.compile(
    rf"{_SHELL}(?i:syntax error|bad substitution|can(?:'t|not) (?:open|cd))"
    rf"|{_SHELL}(?:parameter (?:null or )?not set|unbound variable|No such file or directory)"
    r"|python[\d.]*: (?:can't open file|No module named)"
    r"|^(?:ModuleNotFound|Import|Syntax|Indentation)Error: "
)


def never_started(code: int, log_tail: str) -> bool:
    """Whether the log's end is a shell, a loader or an interpreter refusing the program."""
    known = known_errors.recognise(code, log_tail)
    if known and known[0].code in _LOADER_CAUSES:
        return True
    return code < 128 and any(map(_INTERPRETER_REFUSALS.search, known_errors.last_lines(log_tail)))


def is_allowed(spec: Stage, exit: Exit, log: Output) -> bool:
    """`ok_exit_codes` and `skip_exit_code` are for what a program says, so it must have run."""
    if exit.timed_out or exit.code not in (*spec.ok_exit_codes, spec.skip_exit_code):
        return False
    return exit.code == 0 or not never_started(exit.code, log.tail(EXPLAINED_BYTES))


def skip_asked(run: ProcessRun, exit: Exit, log: Output) -> SkipAsked:
    said = one_line(log.tail(1024).strip().rpartition("\n")[2], 200)
    reason = f"the command asked to be skipped, with exit code {exit.code}"
    return SkipAsked(run, reason + (f": {said}" if said else "."))


def bad_exit(run: ProcessRun, spec: Stage, exit: Exit, cause: Cause, log_tail: str) -> BadExit:
    """Raises `LabFault` if the device's `cause` blames the lab."""
    if cause.blame == "lab":
        transient = cause.code == "disk-full"  # our cache may hold the space
        raise LabFault(cause.code, cause.message, cause.remedy, transient=transient)
    refused = cause.code in _LOADER_CAUSES or never_started(exit.code, log_tail)
    if refused and exit.code in (*spec.ok_exit_codes, spec.skip_exit_code):
        line = f"The stage allows exit code {exit.code}, but not of a program that did not start."
        cause = cause.model_copy(update={"details": [*cause.details, line]})
    return BadExit(run, cause, started=not refused and exit.code not in _SHELL_REFUSALS)


def timeout(run: ProcessRun, spec: Stage) -> BadExit:
    cause = Cause(
        code="timeout",
        blame="model",
        message=f"timed out after {format_duration(spec.timeout)}.",
        remedy="If it is only slow, raise the stage's `timeout`.",
    )
    return BadExit(run, cause)


def ask_device(
    run: ProcessRun,
    exit: Exit,
    explain: Callable[[], Cause],
    note: Callable[[BadExit | UnexplainedExit], None],
) -> Cause:
    """A device that is lost before it answers does not make a bad exit undone."""
    try:
        return explain()
    except (LabFault, Cancelled):
        if exit.code in _CRASHES:
            message = f"the command {ending(exit.code)}."
            note(BadExit(run, Cause(code="signal", blame="model", message=message)))
        elif exit.code not in _SHUTDOWNS:
            note(UnexplainedExit(run, exit.code))
        raise


def suspect_the_disk(earlier: Evidence, log: Output) -> None:
    """A disk can be full or broken for a moment, and be well by the time that we ask."""
    codes = _lab_faults(earlier)
    cleared = "no-space" in codes and "disk-full" not in codes
    tail = log.tail(EXPLAINED_BYTES)
    if "storage" not in codes and (trouble := known_errors.BAD_STORAGE.search(tail)):
        message = f'the command says "{trouble[0]}", although the device\'s storage works now.'
        raise LabFault("storage", message, "Check its file system, and its flash or card.")
    if not cleared and known_errors.NO_SPACE.search(tail):
        raise LabFault(
            "no-space",
            "the command says that a disk was full, although `workdir` has room now.",
            "See what else writes to the device.",
        )


def suspect_the_accelerator(earlier: Evidence, log: Output) -> Cause | None:
    """A GPU that is lost once may be the lab's fault. One that is lost again is the model's."""
    if not (lost := fallback.lost_accelerator(log.tail(EXPLAINED_BYTES))):
        return None
    if fallback.LOST not in _lab_faults(earlier):
        raise LabFault(fallback.LOST, f"{lost}.", "See what else uses it, and how hot it is.")
    return Cause(code=fallback.LOST, blame="model", message=f"{lost}.", remedy=fallback.LOST_REMEDY)


def suspect_a_stall(earlier: Evidence, exit: Exit) -> None:
    """Worth one more attempt only, since the model may be what stalls the device."""
    if exit.stalled_s > 0 and exit.code not in _CRASHES and "stalled" not in _lab_faults(earlier):
        pause = format_duration(exit.stalled_s)
        raise LabFault(
            "stalled",
            f"the device, its link or the runner stood still for {pause}.",
            "See what else keeps them busy.",
        )


def _lab_faults(evidence: Evidence) -> set[str]:
    return {fault.cause.code for each in evidence.attempts for fault in each.all(DeviceFault)}
