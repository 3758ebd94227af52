"""Finds, at the end of a log, the test that had begun and not ended."""

import re

from mlbench.base.text import one_line, without_terminal_codes

_STATUS = "INSTRUMENTATION_STATUS"
# Of each row's matches the last decides. One with no `test` is the end of a test.
_MARKS = (
    r"\[ RUN      \] (?P<test>\S+)|\[ +(?:OK|FAILED|SKIPPED) +\]",  # GoogleTest
    # pytest -v, and Rust's tests on one thread, write the outcome behind the name.
    r"^\S+\.py::.* (?:PASSED|FAILED|SKIPPED|ERROR|XFAIL|XPASS)|^(?:PASSED|FAILED|SKIPPED)\b"
    r"|^=+ .* in [\d.]+s|^(?P<test>\S+\.py::\S+) ",
    r"^test \S+ \.\.\. (?:ok|FAILED|ignored)|^test (?P<test>\S+) \.\.\. ",
    rf"^{_STATUS}: test=(?P<test>.+)|^{_STATUS}_CODE: (?:0|-\d)",
)


def running_test(log_tail: str) -> str:
    text = without_terminal_codes(log_tail)
    for marks in _MARKS:
        found = list(re.finditer(marks, text, re.MULTILINE))
        if found and found[-1]["test"]:
            return one_line(found[-1]["test"], 200)
    return ""
