"""Reads what `am instrument -r` prints."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from mlbench.base import limits
from mlbench.base.errors import InputError

Outcome = Literal["passed", "failed", "ignored", "assumption failed", "unfinished"]

_STARTED = 1
_OUTCOMES: dict[int, Outcome] = {
    0: "passed",
    -1: "failed",
    -2: "failed",
    -3: "ignored",
    -4: "assumption failed",
}
_LINE = re.compile(
    r"(?:android\.util\.AndroidException: )?"
    r"INSTRUMENTATION_(STATUS_CODE|STATUS|RESULT|CODE|FAILED|ABORTED): ?(.*)"
)
_VALUE_CHARACTERS = 8000
_MOST_KEYS = 1000


@dataclass(frozen=True)
class Test:
    classname: str
    name: str
    outcome: Outcome
    stack: str = ""


@dataclass
class Stream:
    tests: list[Test] = field(default_factory=list)
    announced: int | None = None
    code: int | None = None
    """-1 for a run that came to its end, with or without failures. None if it was cut off."""
    crash: str = ""
    crash_details: str = ""
    refusal: str = ""
    """Why it could not start."""
    aborted: str = ""
    """Android's words for its own end."""
    stray_failure: str = ""
    """The stack of a failure outside any test."""
    summary: str = ""


def read_stream(lines: Iterable[str]) -> Stream:
    stream, running = Stream(), None
    for kind, word, values in _records(lines):
        code = int(word) if re.fullmatch(r"-?\d{1,9}", word) else None
        if kind == "STATUS_CODE":
            stream.code = None if stream.code == -1 else stream.code  # another run has begun
            running = _note_status(stream, running, code, values)
        elif kind in ("CODE", "END"):
            # A second run in one log must not make up for the first.
            stream.code = code if kind == "CODE" and stream.code in (None, -1) else stream.code
            stream.crash = stream.crash or values.get("shortMsg", "")
            stream.crash_details = stream.crash_details or values.get("longMsg", "")
            stream.summary += values.get("stream", "")
        elif kind == "ABORTED":
            stream.aborted = word
        else:
            stream.refusal = stream.refusal or f"Android refused {word}"
        if len(stream.tests) > limits.SUITE_TESTS:
            raise InputError(
                f"the app runs more than the limit of {limits.SUITE_TESTS:,} tests.",
                "Split them over several cases, with the arguments numShards and shardIndex.",
            )
    stream.tests += [running] if running else []
    return stream


def _note_status(
    stream: Stream, running: Test | None, code: int | None, values: dict[str, str]
) -> Test | None:
    """Gives the test that is running afterwards."""
    if code != _STARTED and code not in _OUTCOMES:
        return running  # data from the middle of a test, such as a benchmark's figures
    if re.fullmatch(r"[0-9]{1,9}", count := values.get("numtests", "")):
        stream.announced = max(int(count), stream.announced or 0)
    stream.refusal = stream.refusal or values.get("Error", "")
    stack = values.get("stack", "")
    if "test" not in values and "class" not in values:
        if code is not None and _OUTCOMES.get(code) == "failed" and "Error" not in values:
            stream.stray_failure = stream.stray_failure or stack or "it gave no reason"
        return running
    test = Test(values.get("class", ""), values.get("test", ""), "unfinished")
    if running and (code == _STARTED or running != test):
        stream.tests.append(running)
    if code == _STARTED or code is None:
        return test
    stream.tests.append(Test(test.classname, test.name, _OUTCOMES[code], stack))
    return None


def _records(lines: Iterable[str]) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each closing line's kind and text, with the values before it. A value can span lines."""
    values: dict[str, str] = {}
    key = None
    for line in lines:
        if not (found := _LINE.match(line)):
            if key is not None and len(values[key]) < _VALUE_CHARACTERS:
                values[key] += f"\n{line[:_VALUE_CHARACTERS]}"
        elif found[1] not in ("STATUS", "RESULT"):
            yield found[1], found[2].strip(), {name: text.strip() for name, text in values.items()}
            values, key = {}, None
        elif len(values) < _MOST_KEYS:
            key, _, value = found[2].partition("=")
            values[key] = value[:_VALUE_CHARACTERS]
    yield "END", "", {name: text.strip() for name, text in values.items()}
