"""Reads a folder of earlier results, and tells a run what they say of it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from mlbench.base.errors import InputError
from mlbench.base.git import GitError, git
from mlbench.base.output_folder import RETIRED
from mlbench.metrics.history import rates
from mlbench.metrics.history.runs import FLAKY, History, handset_of, run_of
from mlbench.metrics.history.stored_run import StoredRun, as_stored, read_run
from mlbench.results.folder import CASES
from mlbench.results.metric import Step
from mlbench.results.run import BEST_TO_WORST, CaseResult, RunResult
from mlbench.results.store import RESULTS

_MOST_COMMITS = 10_000  # that fit on git's command line


def read_history(folder: Path | None, repository: Path | None = None) -> History:
    """`repository` orders the commits better than their times do, if it has them all."""
    history = History()
    shards: list[tuple[Path, tuple[str, str]]] = []
    for path in _files(folder) if folder else ():
        if (run := _read(path, history)) and run.get("shard") and run.get("commit"):
            shards.append((path, (run["name"], run["commit"])))
        elif run:
            history.add(run)
    merged = {(run.name, run.commit) for run in history.runs}
    for path, whole in shards:
        if whole not in merged and (run := _read(path, history)):
            history.add(run)
    if repository:
        history.ancestry = _ancestry(repository, {run.commit for run in history.runs})
    return history


def _files(folder: Path) -> Iterator[Path]:
    """In the order of their names, with 9 before 10, which decides among runs that have no time."""

    def naturally(name: str) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]

    for parent, folders, names in os.walk(folder):
        own = [name for name in (RESULTS, RETIRED) if name in names]
        # An output folder's other files are the cases' own.
        left_out = (".git", CASES) if own else (".git",)
        inside = [name for name in folders if name not in left_out and not (own and name[0] == ".")]
        folders[:] = sorted(inside, key=naturally)
        for name in sorted(names, key=naturally):
            if name in own or (name.lower().endswith(".json") and not name.startswith(".")):
                yield Path(parent, name)
        linked = (
            Path(parent, name, RESULTS) for name in folders if Path(parent, name).is_symlink()
        )
        yield from filter(Path.is_file, linked)


def _read(path: Path, history: History) -> StoredRun | None:
    try:
        return read_run(path)
    except InputError as error:
        history.unread.append(error.message)
        return None


def _ancestry(repository: Path, commits: set[str]) -> dict[str, int]:
    hashes = [commit for commit in commits if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit)]
    if not 1 < len(hashes) == len(commits) <= _MOST_COMMITS:
        return {}
    with suppress(GitError):
        listed = git(repository, "rev-list", "--date-order", "--reverse", *hashes, "--").split()
        return {commit: place for place, commit in enumerate(listed) if commit in commits}
    return {}


def in_light_of(
    result: RunResult, history: History, baseline: RunResult | None = None, chosen: bool = True
) -> RunResult:
    """Fills in `since`, the rates and the steps. No status changes, and `history` gains the run.

    A baseline that the user has not `chosen` is the latest green run, so the history knows better.
    """
    if not history.runs and baseline is None:
        return result
    has_history, own = bool(history.runs), run_of(result)
    known = History([baseline] if baseline else [])
    notes = [_rates(case, history) for case in result.cases]
    if has_history:
        history.add(as_stored(result))
    position = history.ordered.index(own) if has_history else 0
    steps = _steps(result.cases, history) if has_history else {}

    def completed(case: CaseResult, notes: list[str]) -> CaseResult:
        update: dict[str, object] = {}
        if case.red and (baseline or not case.since):  # a shard may have had a baseline
            sources = [
                [outcome for _, outcome in known.outcomes_of(case.id)],
                _before(case, history, position),
            ]
            update["since"] = _since(case, sources[:: 1 if chosen else -1])
        if notes:
            update["warnings"] = list(dict.fromkeys([*case.warnings, *notes]))
        if any(id(metric) in steps for metric in case.metrics):
            update["metrics"] = [
                metric.model_copy(update={"steps": steps.get(id(metric), [])})
                for metric in case.metrics
            ]
        return case.model_copy(update=update) if update else case

    return result.model_copy(update={"cases": list(map(completed, result.cases, notes))})


def _before(case: CaseResult, history: History, position: int) -> list[int]:
    """Its outcomes at earlier commits, or for want of any, in earlier runs of this one."""
    earlier = [(at, outcome) for at, outcome in history.outcomes_of(case.id) if at < position]
    commit = history.ordered[position].commit if earlier else ""
    others = [outcome for at, outcome in earlier if history.ordered[at].commit != commit]
    return others or [outcome for _, outcome in earlier]


def _since(case: CaseResult, sources: Sequence[Sequence[int]]) -> Literal["new", "base"]:
    """A fault of the lab on the base says nothing of a failure of the model now."""
    telling = {rates.PASSED, FLAKY, rates.FAILED, BEST_TO_WORST.index(case.status)}
    latest = (each for outcomes in sources for each in reversed(outcomes) if each in telling)
    return "base" if next(latest, None) in (rates.FAILED, rates.ERROR) else "new"


def _rates(case: CaseResult, history: History) -> list[str]:
    notes = []
    if (case.status == "failed" or case.flaky) and (
        past := rates.flakiness(history, case.id)
    ).flaky:
        notes.append(f"before this run it was {past}.")
    at_fault = dict.fromkeys(each.device for each in case.attempts if each.status == "error")
    for device in (rates.sickness(history, name) for name in at_fault):
        if device.errors or device.quarantines:
            notes.append(f"before this run {device.device} had {device}.")
    return notes


def _steps(cases: Sequence[CaseResult], history: History) -> dict[int, list[Step]]:
    """By the metric's `id`, for those that have any."""
    if not history.metrics:
        return {}
    from mlbench.metrics.history.steps import StepFinder  # NumPy is slow to import

    finder, found = StepFinder(history), {}
    for case in cases:
        for metric in case.metrics:
            line = history.metric(case, metric)
            if steps := [
                Step(commit=history.ordered[step.position].commit, ratio=step.ratio)
                for step in (finder.steps(line) if line else ())
                if step.model == handset_of(case).model
            ]:
                found[id(metric)] = steps
    return found
