"""Joins the results of shards, and turns red when something is missing or doubled."""

from collections import Counter
from collections.abc import Sequence

from mlbench.base.cause import Cause
from mlbench.base.text import plural
from mlbench.results.run import BEST_TO_WORST, CaseResult, Invocation, RunResult, Shard, worst

_DIFFERENCES = {
    "checkout": "commits",
    "manifest": "manifests",
    "settings": "--set values: give each the same, and let what differs come from `env`",
    "selection": "plans: give each the same options",
}


def merge(runs: Sequence[RunResult]) -> RunResult:
    """A case that ran in several shards keeps its worst status. The cases are the same objects."""
    runs = sorted(runs, key=lambda run: run.shard.index if run.shard else 0)
    found: dict[str, dict[str, CaseResult]] = {}
    for case in (case for run in runs for case in run.cases):
        same = found.setdefault(case.planned_id, {})
        same[case.id] = max(same.get(case.id, case), case, key=_badness)
    shards = [run.shard for run in runs if run.shard]
    planned = dict.fromkeys(case_id for shard in shards for case_id in shard.planned)
    problems = _problems(runs, shards)
    if absent := [case_id for case_id in planned if case_id not in found]:
        problems.append(f"{plural(len(absent), 'case')} ran in no shard")
    cases = [
        case
        for case_id in planned | dict.fromkeys(found)
        for case in (found[case_id].values() if case_id in found else [_absent(case_id)])
    ]
    status = worst([*(run.status for run in runs), "error" if problems else "skipped"])
    messages = dict.fromkeys(run.message for run in runs if run.message and run.status == status)
    return RunResult(
        name=runs[0].name,
        status=status,
        message=f"{'; '.join(problems)}." if problems else " ".join(messages),
        started=min((run.started for run in runs if run.started), default=""),
        duration_s=max(run.duration_s for run in runs),
        cancelled=any(run.cancelled for run in runs),
        commit=runs[0].commit,
        committed=runs[0].committed,
        invocation=_joined(runs),
        quarantined=[each for run in runs for each in run.quarantined],
        mlbench_version=runs[0].mlbench_version,
        warnings=list(dict.fromkeys(warning for run in runs for warning in run.warnings)),
        cases=cases,
    )


def _badness(case: CaseResult) -> tuple[int, bool]:
    return BEST_TO_WORST.index(case.status), case.flaky


def _problems(runs: Sequence[RunResult], shards: Sequence[Shard]) -> list[str]:
    if len(shards) < len(runs):
        return ["some results are not shards: run each with --shard I/N"] * (len(runs) > 1)
    problems = []
    # A result without an invocation is of a release that did not ask git for the commit.
    commits = {run.commit for run in runs if run.commit or run.invocation}
    if len({run.name for run in runs}) > 1 or len(commits) > 1:
        problems.append("the shards are of different manifests or commits")
    elif difference := _difference([run.invocation for run in runs if run.invocation]):
        problems.append(f"the shards are of different {difference}")
    elif len({(shard.plan_digest, shard.count) for shard in shards}) > 1:
        problems.append("the shards are of different plans: give each the same options")
    count = max(shard.count for shard in shards)
    times = Counter(shard.index for shard in shards)
    missing = [index for index in range(1, min(count, len(shards) + 20) + 1) if not times[index]]
    problems += [f"shard {index}/{count} is missing" for index in missing]
    problems += [f"shard {index}/{count} is given {n} times" for index, n in times.items() if n > 1]
    return problems


def _difference(invocations: Sequence[Invocation]) -> str:
    if any(each.stages != invocations[0].stages for each in invocations):
        return _DIFFERENCES["manifest"]
    for key, words in _DIFFERENCES.items():
        if len({each.digests[key] for each in invocations if key in each.digests}) > 1:
            return words
    # A branch may move on between one shard's start and another's.
    commits = {pair for each in invocations for pair in each.checkouts.items()}
    for name, times in sorted(Counter(name for name, _ in commits).items()):
        if times > 1:
            return f"commits for `checkout: {name}`: give each the same hash"
    return ""


def _joined(runs: Sequence[RunResult]) -> Invocation | None:
    """A shard has the commits of only its own cases' `checkout`."""
    known = [run.invocation for run in reversed(runs) if run.invocation]
    commits = {name: commit for each in known for name, commit in each.checkouts.items()}
    return runs[0].invocation and runs[0].invocation.model_copy(update={"checkouts": commits})


def _absent(case_id: str) -> CaseResult:
    cause = Cause(
        code="missing-shard",
        blame="lab",
        message="no shard has a result for this case.",
        remedy="Merge the output of every shard, and give all shards the same --durations.",
    )
    stage = case_id.partition("[")[0]
    return CaseResult(id=case_id, stage=stage, status="error", message=cause.message, cause=cause)
