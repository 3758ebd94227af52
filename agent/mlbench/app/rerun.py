"""`--rerun-failed` carries an earlier run on: it runs what is not yet known to be green."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.base.output_folder import RETIRED
from mlbench.base.text import one_line, plural
from mlbench.plan.case import Case
from mlbench.plan.choice import UNCHANGED, Choice
from mlbench.plan.selection import Selection, select, with_followers, with_needs
from mlbench.plan.shards import shard_record
from mlbench.results.run import CaseResult, RunResult, whole_status
from mlbench.results.store import JOURNAL, RESULTS, read_results

_STILL_BLOCKED = "some cases have yet to run. Rerun without a selection."
_CHANGES = {
    "checkout": "the commit",
    "manifest": "the manifest",
    "settings": "--set",
    "variables": "a variable that the manifest reads",
}


def earlier_run(out: Path) -> RunResult:
    if (out / RETIRED).exists() and not any((out / name).exists() for name in (RESULTS, JOURNAL)):
        raise InputError(f"the last run in {out} did not start.", "Run it without --rerun-failed.")
    earlier = read_results(out)
    if earlier.exit_code and not any(case.red or case.blocked for case in earlier.cases):
        raise InputError(f"{out} is red, but none of its cases is: {earlier.message}")
    return earlier


def cases_as_before(selection: Selection, earlier: RunResult) -> Selection:
    """A shard keeps its cases: to split again, by other durations, would lose some."""
    if earlier.invocation and not earlier.shard:
        return selection
    had = {case.planned_id for case in earlier.cases}
    cases = with_needs([case for case in selection.cases if case.id in had], selection.cases)
    shard = earlier.shard
    if shard and earlier.invocation:  # cases that the manifest has gained must show in a merge
        shard = shard_record(selection.cases, shard.index, shard.count)
    return replace(selection, cases=cases, shard=shard)


@dataclass(frozen=True)
class Rerun:
    earlier: RunResult
    whole: Selection
    """All cases of the run."""
    due: Selection
    """Those that run now."""
    outdated: frozenset[str]
    """The planned ids whose earlier results no longer count."""
    warnings: Sequence[str]

    @property
    def kept(self) -> list[CaseResult]:
        ids = {case.id for case in self.whole.cases} - {case.id for case in self.due.cases}
        return [case for case in self.earlier.cases if case.planned_id in ids]

    def joined(self, now: RunResult) -> RunResult:
        """The whole result. What is found now adds to the earlier evidence, and erases none."""
        order = {case.id: position for position, case in enumerate(self.whole.cases)}
        valid = (case for case in self.earlier.cases if case.planned_id not in self.outdated)
        before = {case.id: case for case in valid if case.planned_id in order}
        cases = [_after(before.pop(case.id, None), case) for case in now.cases]
        ran = {case.planned_id for case in now.cases}
        # Of an `each` case, a model that is missing today keeps its verdict. A device that had
        # not even told its model now goes by another id.
        cases += [case for case in before.values() if case.facts or case.planned_id not in ran]
        status = whole_status(cases)
        unexplained = status == "error" and not any(case.red for case in cases)
        message = _STILL_BLOCKED if unexplained else now.message if status == "skipped" else ""
        return now.model_copy(
            update={
                "cases": sorted(cases, key=lambda case: order[case.planned_id]),
                "status": status,
                "message": message,
                "duration_s": round(self.earlier.duration_s + now.duration_s, 3),
                "quarantined": [*self.earlier.quarantined, *now.quarantined],
                "warnings": [*self.warnings, *now.warnings],
            }
        )


def plan_rerun(
    earlier: RunResult, head: RunResult, whole: Selection, asked: Choice, updating: Path | None
) -> Rerun:
    """`head` describes this run, and `asked` may narrow it to some of the red cases.

    `updating` is the manifest's folder, if this run writes golden files.
    """
    if asked.shard and asked.shard != (
        earlier.shard and (earlier.shard.index, earlier.shard.count)
    ):
        raise InputError("the earlier run was not of this shard.", "Leave --shard out.")
    red = {case.planned_id for case in earlier.cases if case.red or case.blocked}
    if lost := sorted(red - {case.id for case in whole.cases}):
        raise InputError(
            f'{plural(len(lost), "red case")} of the earlier run, such as "{one_line(lost[0])}", '
            "cannot be found in this manifest.",
            "Give the manifest and the options of that run, or run it all anew.",
        )
    wanted = [c for c in select(whole.cases, asked.texts, asked.ids, asked.tags) if c.id in red]
    if red and not wanted:
        raise InputError("the red cases are not among those of this selection.", "Widen it.")
    if change := _change(earlier, head):
        outdated, warnings = list(whole.cases), [f"Every case ran again, since {change}."]
    else:
        outdated, warnings = with_followers(_edited(earlier, head, whole), whole.cases), []
    cases = with_needs([*wanted, *outdated], whole.cases)
    while updating and (
        exposed := [c for c in _sharing(cases, whole, updating) if c.id not in red]
    ):
        cases = with_needs([*cases, *exposed], whole.cases)
    due = replace(whole, cases=cases)
    return Rerun(earlier, whole, due, frozenset(case.id for case in outdated), warnings)


def _sharing(due: Sequence[Case], whole: Selection, root: Path) -> Iterator[Case]:
    """The other cases whose golden files `due` may rewrite, which would outdate their passes."""
    written = {golden for case in due for golden in _goldens(case, root)}
    touched = written | {folder for golden in written for folder in golden.parents}
    ids = {case.id for case in due}
    for case in (each for each in whole.cases if each.id not in ids):
        if any(g in touched or not written.isdisjoint(g.parents) for g in _goldens(case, root)):
            yield case


def _goldens(case: Case, root: Path) -> list[Path]:
    paths = (check.host_paths().get("expected") for _, check in case.spec.each_check())
    return [(root / path).resolve() for path in paths if path]


def _change(earlier: RunResult, head: RunResult) -> str:
    """Why none of the earlier results counts now."""
    if earlier.exit_code and earlier.message not in ("", _STILL_BLOCKED):
        return f"the earlier result was not whole: {earlier.message.rstrip('.')}"
    if earlier.name != head.name or earlier.commit not in ("", head.commit):
        return "the manifest or the commit changed"
    if not (before := earlier.invocation) or not (now := head.invocation):
        return ""
    if before.options.get("baseline") != now.options.get("baseline"):
        return "--baseline changed"
    if any(before.checkouts.get(name, commit) != commit for name, commit in now.checkouts.items()):
        return "a `checkout` names another commit"
    changed = (
        words for key, words in _CHANGES.items() if before.digests.get(key) != now.digests.get(key)
    )
    return next((f"{words} changed" for words in changed), "")


def _edited(earlier: RunResult, head: RunResult, whole: Selection) -> list[Case]:
    """The cases that are new, whose stage was edited, or that a change has reached since."""
    known = {case.planned_id: case for case in earlier.cases}
    before, now = (run.invocation.stages if run.invocation else {} for run in (earlier, head))
    return [
        case
        for case in whole.cases
        if case.id not in known
        or (before and before.get(case.source.key) != now.get(case.source.key))
        or (case not in whole.left_out and known[case.id].message.startswith(UNCHANGED))
    ]


def _after(before: CaseResult | None, now: CaseResult) -> CaseResult:
    if before is None:
        return now
    attempts = [*(each.model_copy(update={"log": ""}) for each in before.attempts), *now.attempts]
    # Only a verdict on the model replaces a failure, and only a try replaces a lab error.
    unjudged = before.status == "failed" and now.status not in ("passed", "failed")
    if unjudged or (before.red and now.status == "skipped" and not now.attempts):
        return before.model_copy(update={"attempts": attempts})
    failed_once = "failed" in (before.status, *(each.status for each in before.attempts))
    flaky = now.flaky or (now.status == "passed" and failed_once and not now.expected_failure)
    return now.model_copy(
        update={"attempts": attempts, "flaky": flaky, "again": now.again or before.again * flaky}
    )
