"""The `load-and-run` check: what MegEngine's `load_and_run` said of a model."""

import re
from dataclasses import dataclass
from typing import ClassVar, Literal

from mlbench.base.text import one_line
from mlbench.checks.check import Check, CheckContext, passed, unjudged
from mlbench.checks.ending import ending
from mlbench.checks.log_markers import first_lines
from mlbench.lab.known_errors import recognise
from mlbench.results.check import CheckResult

_FINISHED = "=== finished test"
_DYNAMIC_VARIABLE = "var storage not static"
_DYNAMIC_OUTPUT = (
    "alloc is disallowed",
    "free is disallowed",
    "no more tasks should be dispatched after synchronization",
)
_REFUSALS = {
    "more than one comp nodes are involved": "more than one comp node is involved",
    "due to force_dynamic_alloc": "force_dynamic_alloc is set",
    "because it has parent graph": "the graph has a parent graph",
    "on unsupported comp node": "this is an unsupported comp node",
    "can not enable CompNodeSeqRecorder": "see its reason in the log",
}
_LOAD_FAULTS = {
    "failed to open": "the file could not be opened",
    "`nr == size' failed": "the file is cut short",
    "`m_offset + size <= m_size' failed": "the file is cut short",
    "invalid model format": "invalid model format",
    "read model failed": "the file could not be read",
    "failed at src/serialization/": "the file is damaged, or from a later release",
}
_BAD_INPUT = "parse value failed during pase array"  # so spelt
_SIGNS = (_FINISHED, _BAD_INPUT, _DYNAMIC_VARIABLE, *_DYNAMIC_OUTPUT, *_REFUSALS, *_LOAD_FAULTS)
_OWNER = re.compile(r"owner:(.{0,2000}?)\{(\w+)\}, name:|owner:(.{0,2000}?)\{(\w+)\}")
_KNOWN_SHAPE = re.compile(r"\{id:\d+, (?:shape|layout):\{\d")
_WIDTH = 400
_TAIL_BYTES = 8192


@dataclass(frozen=True)
class Verdict:
    word: Literal["static", "dynamic", "undecided", "does not load"]
    reason: str
    evidence: str = ""


class LoadAndRunCheck(Check):
    """Reads the verdict from the log, since `load_and_run` exits 0 on most dynamic models."""

    explains_exit: ClassVar[bool] = True
    lists_files: ClassVar[bool] = False

    expect: Literal["static", "dynamic", "finished"] = "finished"
    """`static` and `dynamic` judge a run with --record-comp-seq; `finished` judges any run."""

    def run(self, context: CheckContext) -> CheckResult:
        if self.expect == "finished":
            return _finished(context)
        verdict = _judge_recording(context)
        message = f"{verdict.word}: {verdict.reason}"
        if self.expect == "dynamic" and verdict.word == "static":
            message += ", but the model was expected to be dynamic"
        return CheckResult(
            status="passed" if verdict.word == self.expect else "failed",
            message=message,
            judged=verdict.word in ("static", "dynamic") or bool(verdict.evidence),
            details=[one_line(verdict.evidence, _WIDTH)] if verdict.evidence else [],
        )


def _judge_recording(context: CheckContext) -> Verdict:
    seen = first_lines(context.log, _SIGNS)
    if line := seen.get(_DYNAMIC_VARIABLE):
        return Verdict("dynamic", _name_operator(line), line)
    for sign in _DYNAMIC_OUTPUT:
        if line := seen.get(sign):
            return Verdict("dynamic", "an output's memory is allocated at run time", line)
    if fault := _load_fault(seen):
        return fault
    for sign, reason in _REFUSALS.items():
        if line := seen.get(sign):
            return Verdict("undecided", f"the recorder refused to start: {reason}", line)
    if reason := _unfinished(seen, context):
        return Verdict("undecided", reason)
    return Verdict("static", "the whole kernel sequence was recorded")


def _finished(context: CheckContext) -> CheckResult:
    seen = first_lines(context.log, _SIGNS)
    if fault := _load_fault(seen):
        details = [one_line(fault.evidence, _WIDTH)]
        return CheckResult(
            status="failed", message=f"{fault.word}: {fault.reason}", details=details
        )
    reason = _unfinished(seen, context)
    return unjudged(reason) if reason else passed("the model ran")


def _load_fault(seen: dict[str, str]) -> Verdict | None:
    if _FINISHED not in seen:
        for sign, reason in _LOAD_FAULTS.items():
            if line := seen.get(sign):
                return Verdict("does not load", reason, line)
    return None


def _unfinished(seen: dict[str, str], context: CheckContext) -> str:
    if context.exit_code and _BAD_INPUT in seen:
        return "load_and_run cannot read its --input, which must be .npy, .json, .ppm or .pgm"
    if code := context.exit_code:
        # Android's linker aborts too, and nothing else explains an abort that the stage allows.
        known = recognise(code, context.log.tail(_TAIL_BYTES))
        return f"load_and_run {ending(code)}" + (f": {known[0].message}" if known else "")
    if _FINISHED not in seen:
        return (
            'load_and_run printed no "finished test" line. RUNTIME_OVERRIDE_LOG_LEVEL hides that '
            "line and the errors with it, so leave it unset"
        )
    return ""


def _name_operator(line: str) -> str:
    variable = line.partition(_DYNAMIC_VARIABLE)[2][: 10 * _WIDTH]
    if not (owner := _OWNER.search(variable)):
        return "a variable's memory is allocated at run time"
    name, kind = (part for part in owner.groups() if part is not None)
    operator = f"{kind} ({one_line(name, 120)})"
    # A variable whose shape is known is not the culprit: what reads it forced it to be dynamic.
    if _KNOWN_SHAPE.search(variable):
        return f"{operator} feeds an operator whose shape is known only at run time"
    return f"the output of {operator} has a shape that is known only at run time"
