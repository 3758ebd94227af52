"""One record for each operator, whichever runtime's profile it comes from."""

import statistics
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from mlbench.base import limits
from mlbench.base.extensions.registry import Registry
from mlbench.base.output import Output
from mlbench.base.text import one_line
from mlbench.metrics.fallback import Fallback, Placement
from mlbench.metrics.log import Log, as_utf8
from mlbench.metrics.numbers import DecimalMark, finite, unreadable

CPU = "CPU"


@dataclass(frozen=True)
class Operator:
    name: str
    ms: float
    """Its mean time in one inference."""
    type: str = ""
    device: str = ""
    """Where it ran, in the runtime's word: `CPU`, an accelerator, or nothing if it does not say."""
    median_ms: float | None = None
    """Where the profile times each inference."""
    instruction: int | None = None
    """Its place in the program, where names repeat."""


ProfileReader = Callable[[Log], Iterable[Operator]]
"""Gives nothing for another tool's file."""

PROFILES: Registry[ProfileReader] = Registry(field="profile")


def operators_in(log: Log, runtime: str = "auto") -> list[Operator]:
    for name in PROFILES.names() if runtime == "auto" else [runtime]:
        if name in PROFILES and (found := checked(PROFILES[name](log))):
            return found
    return []


def operators_of(
    path: Path, runtime: str = "auto", decimal: DecimalMark | None = None
) -> list[Operator]:
    with as_utf8(path) as text:
        found = operators_in(Log(text, decimal), runtime)
        # A binary profile can begin as UTF-16 does.
        return found if found or text.path == path else operators_in(Log(Output(path)), runtime)


def checked(operators: Iterable[Operator]) -> list[Operator]:
    found = list(islice(operators, limits.PROFILED_OPERATORS + 1))
    _refuse_too_many(len(found))
    for each in found:
        if finite(each.ms) < 0:
            raise unreadable(f'the operator "{one_line(each.name, 80)}" has a time below zero.')
    return found


def _refuse_too_many(count: int) -> None:
    if count > limits.PROFILED_OPERATORS:
        raise unreadable(
            f"the profile has more than the limit of {limits.PROFILED_OPERATORS:,} operators.",
            "Check that an operator has the same name in each inference.",
        )


def numbered(operators: Iterable[Operator]) -> Iterator[tuple[Hashable, Operator]]:
    """With a key for each operator of one inference, although names may repeat."""
    seen = Counter[Hashable]()
    for each in operators:
        seen[kind := (each.name, each.type, each.device)] += 1
        yield (kind, seen[kind]), each


def averaged(inferences: Iterable[Iterable[tuple[Hashable, Operator]]]) -> list[Operator]:
    """Calls with one key add up within an inference. One that is left out there takes no time."""
    first: dict[Hashable, Operator] = {}
    times: dict[Hashable, array[float]] = {}
    count = 0
    for inference in inferences:
        sums: dict[Hashable, float] = {}
        for key, operator in inference:
            first.setdefault(key, operator)
            _refuse_too_many(len(first))
            sums[key] = sums.get(key, 0) + operator.ms
        for key, ms in sums.items():
            times.setdefault(key, array("d")).append(ms)
        count += bool(sums)
    return [
        replace(
            first[key],
            ms=sum(found) / count,
            median_ms=statistics.median([*found, *[0] * (count - len(found))]),
        )
        for key, found in times.items()
    ]


def placement_by_profile(operators: Sequence[Operator]) -> Placement:
    """A delegate that hides its operators counts as one."""
    placed = [each for each in operators if each.device]
    left = [each for each in placed if each.device == CPU]
    if not left:
        return Placement(None, 100 if placed else None)
    if len(left) == len(placed):
        return Placement(Fallback("total", "every operator of the profile ran on the CPU"), 0)
    kinds = one_line(", ".join(sorted({each.type or each.name for each in left})), 200)
    message = f"{len(left)} of {len(placed)} operators fell back to the CPU: {kinds}"
    return Placement(Fallback("partial", message), 100 * (1 - len(left) / len(placed)))
