"""The causes of a red run, in the order and the groups that every report gives them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from mlbench.base.text import all_of
from mlbench.reports import evidence
from mlbench.reports.evidence import statement
from mlbench.reports.findings import Finding, grouped, reason
from mlbench.reports.traits import Population, Trait, common, deciding
from mlbench.reports.wording import safe_line
from mlbench.results.run import CaseResult, RunResult

Group = Literal["model", "lab", "base"]
GROUP_TITLES: dict[Group, str] = {
    "model": "The model or the code",
    "lab": "The lab",
    "base": "Already red on the base",
}
SINCE_WORDS = {"new": "new", "base": "already red on the base"}
_WORD = re.compile(r"\w+")
# What varies between reports of one fault: an aside, or a word with a digit or a slash in it.
_PARTICULAR = re.compile(
    r"(\([^()]{0,200}\)|\[[^\[\]]{0,200}\]|[^\s(\[,;:\"]{0,200}[^\s(\[,;:.\"])"
)
_VARIES = re.compile(r"^[(\[]|[\d/]")
_FAMILY_SHARE = 0.75


@dataclass(frozen=True)
class RedCause(Finding):
    shared: str = ""
    """What sets its cases apart from the others of their stages, such as `only int8`."""

    @property
    def group(self) -> Group:
        if self.first.status == "error":
            return "lab"
        return "base" if self.first.since == "base" else "model"


def causes(result: RunResult) -> list[RedCause]:
    """The model's, the lab's, then what was red before; in each, the new and the widest first."""
    red = [case for case in result.cases if case.red]
    if not red:
        return []
    population = Population(result.cases)
    alike: dict[object, list[list[CaseResult]]] = {}
    for (*kind, message, said), cases in grouped(red, _identity).items():
        forms = _form(message, cases[0]), _form(evidence.gist(cases[0]), cases[0])
        key = (message, said) if _crashed(cases[0]) else (cases[0].stage, *forms)
        alike.setdefault((*kind, *key), []).append(cases)
    found = [
        RedCause(_headline(cases), cases, population.describe(cases))
        for members in alike.values()
        for cases in _families(members, population)
    ]
    groups, position = list(GROUP_TITLES), {id(case): number for number, case in enumerate(red)}
    since = {"new": 0, None: 1, "base": 2}
    return sorted(
        found,
        key=lambda c: (
            groups.index(c.group),
            since[c.first.since],
            -len(c.cases),
            position[id(c.first)],
        ),
    )


def shared_by_failures(result: RunResult, found: list[RedCause]) -> str:
    """What the model's causes have in common, where there are several."""
    own = [cause for cause in found if cause.group == "model"]
    cases = [case for cause in own for case in cause.cases]
    return Population(result.cases).describe(cases) if len(own) > 1 else ""


def _identity(case: CaseResult) -> tuple[str, str | None, str, str, object]:
    """One exit code after two different errors in the log is two causes."""
    code, why, said = case.cause.code if case.cause else "", reason(case), statement(case)
    return case.status, case.since, code, why, said != why and _form(said, case)


def _crashed(case: CaseResult) -> bool:
    """Then a number in its message is no measurement: exit codes 2 and 3 are two causes."""
    judged = [*(check.status for check in case.checks), *(each.status for each in case.metrics)]
    return case.status == "failed" and "failed" not in judged


def _pieces(text: str, case: CaseResult) -> list[tuple[str, bool]]:
    """Each piece of the text, and whether it is particular to this case."""
    own = {*case.matrix.values(), case.device}
    own |= {check.comparison.first_divergence_name for check in case.checks if check.comparison}
    pieces = _PARTICULAR.split(safe_line(text))
    stems = (piece.strip("'").partition(".")[0] for piece in pieces)  # as of "resnet.onnx"
    return [
        (piece, piece in own or stem in own or bool(_VARIES.search(piece)))
        for piece, stem in zip(pieces, stems, strict=True)
    ]


def _form(text: str, case: CaseResult) -> tuple[str | None, ...]:
    """The text without its particulars, unless it has no other words."""
    form = tuple(None if varies else piece for piece, varies in _pieces(text, case))
    return form if any(piece and _WORD.search(piece) for piece in form) else (text,)


def _families(
    members: list[list[CaseResult]], population: Population
) -> Iterator[list[CaseResult]]:
    """Causes of one form are one cause where they take most cases with some trait, such as int8."""
    having: dict[Trait, list[int]] = {}
    for number, cases in enumerate(members if len(members) > 1 else ()):
        for trait in common(cases).items():
            having.setdefault(trait, []).append(number)
    left = set(range(len(members)))
    for numbers in sorted(having.values(), key=len, reverse=True):
        if len(free := [number for number in numbers if number in left]) > 1:
            cases = [case for number in free for case in members[number]]
            if len(cases) >= _FAMILY_SHARE * population.count(common(cases)):
                left -= set(free)
                yield cases
    yield from (members[number] for number in sorted(left))


def _headline(cases: list[CaseResult]) -> str:
    """What they state. Where one word differs it gives examples; where several do, each is `…`."""
    groups = grouped(cases, statement)
    if len(groups) == 1:
        return next(iter(groups))
    pieces = zip(*(_PARTICULAR.split(safe_line(text)) for text in groups), strict=True)
    columns = [list(dict.fromkeys(column)) for column in pieces]
    if sum(len(column) > 1 for column in columns) == 1:
        text = "".join(f"{c[0]}, {c[1]}, …" if c[2:] else all_of(c, "or") for c in columns)
    else:
        text = re.sub(r"…( …)+", "…", "".join("…" if c[1:] else c[0] for c in columns))
    return f"{text.removesuffix('.')} (varies by {deciding(list(groups.values()))})"


def _unsaid(why: str, cause: Finding) -> bool:
    return why != cause.message and not cause.message.startswith(f'{why.removesuffix(".")} after "')


def opening_lines(cause: Finding, log_lines: int, log_margin: str = "") -> list[str]:
    """The evidence of the cause's first case."""
    case = cause.first
    own = [reason(case)] if _unsaid(reason(case), cause) else []
    log = [log_margin + line for line in evidence.last_words(case, log_lines)]
    return [*own, *evidence.evidence(case), *log]


def readings(cause: Finding) -> list[Finding]:
    """A line for each way in which the cause shows, in figures or in the log; the first's first."""

    def line(case: CaseResult) -> str:
        why = reason(case)
        gist = "" if statement(case) == cause.message != why else evidence.gist(case)
        repeats = gist and all(piece in gist for piece, varies in _pieces(why, case) if varies)
        return f"{why}: {gist}".removesuffix(": ") if _unsaid(why, cause) and not repeats else gist

    groups = grouped(cause.cases, _likeness).values() if cause.cases[1:] else [cause.cases]
    first, *others = (Finding(line(cases[0]), cases) for cases in groups)
    return [first, *sorted((o for o in others if o.message), key=lambda each: -len(each.cases))]


def variants(cause: Finding) -> list[Finding]:
    """Where cases of a cause differ from its first."""
    return readings(cause)[1:]


def _likeness(case: CaseResult) -> tuple[str, str]:
    """A check's figures count. In a log, numbers and the case's own values make no difference."""
    gist = evidence.gist(case)
    if any(check.status == "failed" for check in case.checks):
        return reason(case), gist
    own = set(_WORD.findall(" ".join(case.matrix.values())))
    words = (word for word in _WORD.findall(gist) if word not in own)
    return reason(case), " ".join(word for word in words if not re.search(r"\d", word))
