"""What a log says about where a model ran, and whether that makes its result void."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator

from mlbench.base.cause import CaseFault, LabFault
from mlbench.base.extensions.registry import Registry
from mlbench.base.text import one_line
from mlbench.metrics.log import Log

_SWITCHES = {"true": "all", "yes": "all", "false": "none", "no": "none"}
AllowedFallback = Annotated[
    Literal["none", "partial", "all"],
    BeforeValidator(
        lambda value: _SWITCHES.get(str(value).lower(), value),
        json_schema_input_type=bool | Literal["none", "partial", "all"],
    ),
]
"""Which fallback a user accepts: any, none, or one that leaves a part on the accelerator."""

FallbackKind = Literal["doubt", "partial", "total", "missing", "lost"]
"""`missing` is an accelerator whose driver does not start, and `lost` one that stopped working."""

LOST = "accelerator-lost"
LOST_REMEDY = "Look for an operator that hangs the GPU or uses up its memory, or try a new driver."
_MILDEST_FIRST = ("doubt", "partial", "total", "missing", "lost")


@dataclass(frozen=True)
class FallbackSign:
    """A line of a runtime's log that tells where the model ran."""

    cue: str
    """Text that the line holds."""
    kind: FallbackKind | Literal["asked", "counted", "started"]
    """`asked` names what the user asked for, in `message`; after `cpu` nothing is a fallback.
    `counted` only gives the share. Where one driver has `started`, no other is `missing`."""
    message: str = ""
    """`{name}` is filled from the pattern's group of that name."""
    pattern: str = ""
    """The groups `on`, and `of` or `off`, count operators. They can make a `partial` one total."""
    when: str = ""
    """It counts only after this was asked for."""


@dataclass(frozen=True)
class Fallback:
    kind: FallbackKind
    message: str
    line: str = ""
    """The line of the log that says so."""

    def __str__(self) -> str:
        return f'{self.message} (the log says "{self.line}")' if self.line else self.message


@dataclass(frozen=True)
class Placement:
    """Where a model ran. Both fields are None where the log does not say."""

    fallback: Fallback | None = None
    accelerated_percent: float | None = None


CPU_BY_CHOICE = Placement(None, 0)
"""A result that was meant for the CPU, whatever the rest of its log says of a GPU."""

SIGNS: Registry[Sequence[FallbackSign]] = Registry(field="fallback_signs")


class FallbackWatch:
    """Is shown a log's lines in order, for a parser that tells its results apart."""

    def __init__(self, signs: Sequence[FallbackSign]) -> None:
        self._signs, self._asked, self._started = signs, "", False
        self._found: dict[FallbackKind, Fallback] = {}
        self._counts: dict[int, tuple[int, int]] = {}
        self.cues = tuple(dict.fromkeys(sign.cue for sign in signs))

    def see(self, line: str) -> None:
        for index, sign in enumerate(self._signs):
            if sign.cue not in line or sign.when not in ("", self._asked):
                continue
            if not (match := re.search(sign.pattern, line)):
                continue
            kind, groups = sign.kind, match.groupdict()
            if "on" in groups:
                on = int(groups["on"])
                of = int(groups["of"]) if "of" in groups else on + int(groups["off"])
                before = self._counts.get(index, (0, 0))
                self._counts[index] = (before[0] + on, before[1] + of)
                kind = "counted" if on >= of else kind
            if kind == "asked":
                self._asked = sign.message
            elif kind == "started":
                self._started = True
            elif kind != "counted":
                found = Fallback(kind, sign.message.format(**groups), one_line(line.strip(), 160))
                self._found.setdefault(kind, found)

    def take(self) -> Placement:
        """What the lines since the last call show. A driver that did not start stays missing."""
        found, counts = self._found, self._counts
        if self._started:
            found.pop("missing", None)
        self._found = {kind: each for kind, each in found.items() if kind == "missing"}
        self._counts = {}
        if self._asked == "cpu":
            return Placement()
        # Several signs may count the same operators, and one sign each subgraph in turn.
        on, of = counts[min(counts)] if counts else (0, 0)
        worst = found[max(found, key=_MILDEST_FIRST.index)] if found else None
        if worst and worst.kind == "partial" and of and not on:
            worst = Fallback("total", worst.message, worst.line)
        if worst and worst.kind in ("total", "missing"):
            return Placement(worst, 0)
        return Placement(worst, 100 * on / of if of else None)


def placement_of(lines: Iterable[str], signs: Sequence[FallbackSign]) -> Placement:
    watch = FallbackWatch(signs)
    for line in lines:
        watch.see(line)
    return watch.take()


def placement_in(log: Log, runtime: str) -> Placement:
    """The worst that the whole log shows."""
    if runtime not in SIGNS:
        return Placement()
    signs = SIGNS[runtime]
    return placement_of(log.lines(*{sign.cue for sign in signs}), signs)


def lost_accelerator(log_tail: str) -> Fallback | None:
    signs = [sign for name in SIGNS.names() for sign in SIGNS[name] if sign.kind == "lost"]
    return placement_of(log_tail.splitlines(), signs).fallback


def judge_fallback(
    fallback: Fallback | None, allowed: AllowedFallback, subject: str = ""
) -> list[str]:
    """Gives warnings, and raises for a fallback that is not allowed."""
    if fallback is None or (fallback.kind == "partial" and allowed != "none"):
        return []
    message = f"{subject}{fallback}."
    if fallback.kind == "lost":
        raise CaseFault(LOST, message, LOST_REMEDY)
    if fallback.kind == "doubt" or allowed == "all":
        return [message]
    if fallback.kind == "missing":
        raise LabFault(
            "accelerator-missing",
            message,
            "Install its driver, or select a device that has one.",
            transient=False,
        )
    setting = "partial" if fallback.kind == "partial" else "all"
    raise CaseFault(
        "fallback",
        message,
        "Check that the build has that backend, and which operators it supports. "
        f"To accept the result, set `allow_fallback: {setting}`.",
    )
