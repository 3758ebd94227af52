"""Runs a manifest: reads the inputs, runs the cases and writes the results and reports."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlbench.app.again import again_command
from mlbench.app.cache import cache_folder, download_cache, stage_cache
from mlbench.app.ci import revision_of
from mlbench.app.deliver import Delivery, deliver
from mlbench.app.history import in_light_of, read_history
from mlbench.app.inputs import baseline_for, device_envs, lab_for, stored_at
from mlbench.app.invocation import invocation_of, resumed
from mlbench.app.observer import Observer
from mlbench.app.request import Request
from mlbench.app.rerun import cases_as_before, earlier_run, plan_rerun
from mlbench.app.revisions import checkouts_of
from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.extensions.extras import provide
from mlbench.base.output_folder import BASELINE, NEEDS
from mlbench.base.secrets import masked, masker
from mlbench.checkout.names import BASE
from mlbench.lab.inventory import Lab
from mlbench.manifest.find import find_manifest, find_yaml
from mlbench.manifest.mistakes import Mistake, raise_any
from mlbench.manifest.yaml import read_yaml
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.spec import count_gates
from mlbench.plan.case import Plan
from mlbench.plan.choice import Choice, chosen
from mlbench.plan.inputs import missing_inputs
from mlbench.plan.planner import make_plan
from mlbench.plan.selection import Selection, unknown_tags
from mlbench.results.folder import DEFAULT_OUT, claimed, retire, retire_if_green
from mlbench.results.run import RunResult
from mlbench.results.secrets import masked_results
from mlbench.results.store import write_results
from mlbench.runner.job import RunOptions
from mlbench.runner.run import execute

_EXCERPT_BYTES = 16 * limits.KIB
_ALL_EXCERPTS_BYTES = 32 * limits.MIB


def run(
    manifest: str | os.PathLike[str],
    *,
    lab: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    set: Mapping[str, object] | None = None,
) -> RunResult:
    """Does what `mlbench run` does, silently. Bad input raises `InputError`."""
    lab = lab or os.environ.get("MLBENCH_LAB")
    settings = [
        f"{name}={json.dumps(v, default=str) if isinstance(v, list | tuple | dict | bool) else v}"
        for name, v in (set or {}).items()
    ]
    request = Request(
        Path(manifest),
        lab=Path(lab) if lab else None,
        out=Path(out or DEFAULT_OUT),
        choice=Choice(settings),
    )
    return run_request(request).result


def run_request(
    request: Request, observer: Observer | None = None, lab: Lab | None = None
) -> Delivery:
    """`lab` takes the place of the request's lab file."""
    earlier = earlier_run(request.out) if request.rerun_failed else None
    if earlier is None:
        retire(request.out)
    try:
        return _run(request, earlier, observer or Observer(), lab)
    except BaseException:
        retire_if_green(request.out)
        raise


def _run(
    request: Request, earlier: RunResult | None, observer: Observer, lab: Lab | None
) -> Delivery:
    asked, out = request.choice, request.out
    if earlier:
        request = resumed(request, earlier.invocation)
    manifest = Path() if request.document else find_manifest(request.manifest)
    document = request.document or read_yaml(manifest)
    root = (request.root or manifest.parent).resolve()
    plan = make_plan(
        document, root, out.absolute(), request.choice.settings, device_envs(request.lab)
    )
    observer.planned(masked(plan.name or "mlbench"))
    shared = [*plan.document.files, *([find_yaml(request.lab)] if request.lab else [])]
    selection = _selection(request, plan, shared, earlier)
    running = (case for case in selection.cases if case not in selection.left_out)
    checkouts = checkouts_of(running, root, request.base, token=observer.github.token)
    commits = checkouts.commits if checkouts else {}
    head = _head(request, plan, selection, commits)
    updating = root if request.update_expected else None
    rerun = plan_rerun(earlier, head, selection, asked, updating) if earlier else None
    if rerun:
        selection, head = rerun.due, head.model_copy(update={"cases": rerun.kept})
        if not selection.cases:
            return Delivery(rerun.earlier, out, idle=True)
    raise_any(_missing(request, plan, selection))
    stored = earlier.invocation.options if earlier and earlier.invocation else {}
    as_before = stored.get("baseline") == request.baseline
    baseline = baseline_for(request, plan.name, observer.github, as_before)
    history = read_history(request.history, root)
    baseline = baseline and replace(baseline, history=history)
    options = options_for(request, plan, selection, baseline, commits.get(BASE, ""))
    lab = lab or lab_for(request.lab, selection, options.jobs)
    with claimed(options.out, [Path(case.dir).name for case in head.cases if case.dir]) as folder:
        if options.baseline and options.baseline.result:
            with suppress(OSError):
                write_results(options.baseline.result, out, BASELINE)
        if checkouts:
            trees = checkouts.trees(
                options.out / NEEDS / ".checkout", (out.resolve(), cache_folder())
            )
            options = replace(options, trees=trees)
        with observer.progress(len(selection.cases)) as progress:
            tell = observer.case_finished
            result = execute(head, selection, lab, options, folder, progress, observer.inbox, tell)
        result = (rerun.joined(result) if rerun else result).with_warnings(
            *plan.warnings, *unknown_tags(plan.cases, request.choice.tags), *folder.warnings
        )
        result = masked_results(result, masker())
        before = baseline.result if baseline else None
        result = in_light_of(result, history, before, chosen=request.baseline != "auto")
        if (written := folder.end(result)) != options.out:
            warning = f"{out} cannot be written, so the results are in {written}."
            result, out = result.with_warnings(warning), written
        return deliver(result, out, request.strict_junit, history)


def _selection(
    request: Request, plan: Plan, shared: list[Path], earlier: RunResult | None
) -> Selection:
    """Raises the plan's mistakes, together with the files that the chosen cases lack."""
    choice = request.choice
    durations = choice.durations and not earlier and stored_at(choice.durations, request.out)
    try:
        selection = chosen(plan, replace(choice, durations=durations or None), shared)
    except InputError:
        raise_any(plan.mistakes)  # they may be why nothing matches
        raise
    if plan.mistakes:
        raise_any([*plan.mistakes, *_missing(request, plan, selection)])
    return cases_as_before(selection, earlier) if earlier else selection


def _missing(request: Request, plan: Plan, selection: Selection) -> list[Mistake]:
    running = (case for case in selection.cases if case not in selection.left_out)
    return missing_inputs(running, plan.root, request.out.absolute(), not request.update_expected)


def _extras(selection: Selection) -> Iterator[str]:
    checks = (check for case in selection.cases for _, check in case.spec.each_check())
    return (extra for check in checks for extra in check.extras())


def _head(
    request: Request, plan: Plan, selection: Selection, commits: Mapping[str, str]
) -> RunResult:
    revision = revision_of(plan.root, ask_ci=request.root is None)
    return RunResult(
        name=masked(plan.name),
        status="error",
        commit=revision.commit,
        committed=revision.committed,
        shard=selection.shard,
        invocation=invocation_of(request, plan.document, plan.root, revision, commits),
    )


def options_for(
    request: Request, plan: Plan, selection: Selection, baseline: Baseline | None, base: str = ""
) -> RunOptions:
    provide(_extras(selection))
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = _ALL_EXCERPTS_BYTES // max(len(selection.cases), 1)
    return RunOptions(
        root=plan.root,
        out=request.out.absolute(),
        jobs=request.jobs or cpus or 1,
        again=again_command(request, plan, base),
        excerpt_bytes=min(_EXCERPT_BYTES, share),
        baseline=baseline,
        gates=sum(count_gates(case.spec.metrics, case.spec.paired) for case in plan.cases),
        fail_fast=request.fail_fast,
        keep=request.keep,
        update_expected=request.update_expected,
        cache=stage_cache() if any(case.spec.cache for case in selection.cases) else None,
        downloads=download_cache(selection.cases),
    )
