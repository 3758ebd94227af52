"""A run's end, in the terms of checks and statuses."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.base.text import plural
from mlbench.manifest.mistakes import ManifestError
from mlbench.reports.annotations import Annotation, annotations
from mlbench.reports.findings import grouped
from mlbench.reports.markdown import SIGNS, summary
from mlbench.reports.markdown.markup import code_block
from mlbench.reports.verdict import headline, run_fault, run_status, tally
from mlbench.reports.wording import safe_line
from mlbench.results.run import CaseResult, RunResult, worst

# status: (conclusion of a check run, state of a commit status). Branch protection takes `neutral`
# for a pass, so a lab error is `action_required`: not green, and not the model's red cross.
_TERMS = {
    "passed": ("success", "success"),
    "skipped": ("skipped", "success"),
    "failed": ("failure", "failure"),
    "invalid": ("failure", "failure"),
    "error": ("action_required", "error"),
}
_MISTAKES_SHOWN = 40


@dataclass(frozen=True)
class Outcome:
    status: str
    """That of the run, or `invalid` when bad input kept it from starting."""
    title: str
    markdown: Callable[[int], str]
    """Given the most bytes that it may have."""
    annotations: list[Annotation] = field(default_factory=list)
    cancelled: bool = False
    stages: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The state and description of each stage's commit status."""

    @property
    def conclusion(self) -> str:
        return "cancelled" if self.cancelled else _TERMS[self.status][0]

    @property
    def state(self) -> str:
        return _TERMS[self.status][1]

    def page(self, room: int, *, header: str = "", footer: str = "") -> str:
        """The Markdown between a header and a footer, in `room` bytes for all three."""
        footer = footer and f"\n---\n{footer}\n"
        return header + self.markdown(room - len((header + footer).encode())) + footer


def outcome_of(result: RunResult, commit: str) -> Outcome:
    """`commit` is the one that a reviewer knows: a pull request's run tests a merge commit."""
    result = result.model_copy(update={"commit": commit})
    status = run_status(result)
    stages = grouped(result.cases, lambda case: case.stage)
    return Outcome(
        status=status,
        title=headline(result),
        markdown=lambda room: summary(result, room),
        annotations=annotations(result),
        cancelled=result.cancelled,
        stages={name: _stage(cases, status, run_fault(result)) for name, cases in stages.items()},
    )


def _stage(cases: list[CaseResult], run: str, fault: str) -> tuple[str, str]:
    """A stage that could not run to its end has not passed: it takes the state of the run."""
    status = worst(case.status for case in cases)
    if status in ("failed", "error"):
        return _TERMS[status][1], tally(cases)
    if fault:
        return _TERMS[run][1], fault
    skipped = [case for case in cases if case.status == "skipped"]
    if blocked := [case for case in skipped if case.blocked]:
        return _TERMS[run][1], f"{tally(cases)}: {blocked[0].message}"
    return "success", tally(cases) + (f": {skipped[0].message}" if skipped else "")


def refusal(error: MlbenchError) -> Outcome:
    """The outcome of a run that an error ended before it had results."""
    lab = error.exit_code == 3
    lines = [safe_line(line) for line in str(error).splitlines()] or ["no reason is known"]
    if isinstance(error, ManifestError):
        title = f"Not run: {plural(len(error.mistakes), 'mistake')} to mend"
        found = [
            Annotation(mistake.place, "error", "Mistake", safe_line(mistake.message))
            for mistake in error.mistakes
        ]
    else:
        word = "Cancelled" if isinstance(error, Cancelled) else "Lab error"
        title = f"{word}: no verdict" if lab else "Not run: bad input"
        found = [Annotation(None, "error", title, "\n".join(lines[:_MISTAKES_SHOWN]))]
    if rest := len(lines[_MISTAKES_SHOWN:]):
        lines[_MISTAKES_SHOWN:] = [f"… and {rest:,} more"]
    text = f"## {SIGNS['error' if lab else 'failed']} {title}\n\n{code_block(lines)}\n"
    return Outcome(
        status="error" if lab else "invalid",
        title=title,
        markdown=lambda room: text if len(text.encode()) <= room else "",
        annotations=found,
        cancelled=isinstance(error, Cancelled),
    )
