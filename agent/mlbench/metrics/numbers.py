"""Reads a printed number, or refuses: a guess here would be a silently wrong figure."""

import math
import re
from typing import Literal

from mlbench.base.cause import CaseFault
from mlbench.base.text import one_line

DecimalMark = Literal["point", "comma"]

NUMBER = r"[-+]?(?:(?i:nan|inf)|\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?)"
"""For parsers. It also takes what `read_number` refuses, so that no row goes unseen."""

_FORMS = {
    mark: (
        re.compile(
            rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
            r"(?:[eE][-+]?\d+)?",
            re.ASCII,
        ),
        {ord(group): None, ord(point): "."},
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}


class Printed(float):
    """A number that remembers how finely it was printed. Arithmetic gives a plain float."""

    step = 0.0
    """One unit of its last digit."""


def with_step(value: float, step: float) -> float:
    number = Printed(value)
    number.step = step
    return number


def step_of(value: float) -> float:
    return value.step if isinstance(value, Printed) else 0.0


def scaled(value: float, scale: float) -> float:
    return with_step(value * scale, step_of(value) * scale)


def unreadable(message: str, remedy: str = "") -> CaseFault:
    return CaseFault("metric-unreadable", message, remedy)


def read_number(printed: str, decimal: DecimalMark | None = None) -> float:
    text = printed.strip().replace("−", "-").rstrip(".,")  # the end of a sentence
    marks = [decimal] if decimal else list(_FORMS) if "," in text else ["point"]
    values = {
        float(plain := text.translate(table)): plain
        for mark, (form, table) in _FORMS.items()
        if mark in marks and form.fullmatch(text)
    }
    shown = one_line(printed, 40)
    if len(values) > 1:
        raise unreadable(
            f'"{shown}" may be {min(values):g} or {max(values):g}.',
            'Set "decimal" to comma or point, or run the command with LC_ALL=C.',
        )
    if not values or not math.isfinite(value := min(values)):
        raise unreadable(f'"{shown}" is not a finite number.', "See what the command printed.")
    digits, _, exponent = values[value].lower().partition("e")
    decimals = len(digits.partition(".")[2])
    return with_step(value, float(f"1e{exponent or 0}") * 0.1**decimals)


def finite(value: object, decimal: DecimalMark | None = None) -> float:
    """A value from JSON, where some tools put their numbers in quotes."""
    return read_number(value, decimal) if isinstance(value, str) else read_number(repr(value))


def show(value: float, unit: str = "") -> str:
    """Four significant digits, and no exponent for a large number."""
    return f"{value:{',.0f' if 1000 <= abs(value) < 1e15 else '.4g'}} {unit}".rstrip()
