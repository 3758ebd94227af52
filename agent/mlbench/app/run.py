"""Runs a manifest: reads the inputs, runs the cases and writes the results and reports."""

import json
import os
import resource
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlbench.app.again import again_command
from mlbench.app.ci import tested_commit
from mlbench.app.deliver import Delivery, deliver, read_history
from mlbench.app.observer import Observer
from mlbench.app.request import Request
from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.github.settings import Publishing
from mlbench.lab.inventory import Lab, open_lab
from mlbench.manifest.find import find_manifest
from mlbench.manifest.lab import read_lab
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.yaml import read_yaml
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.spec import count_gates
from mlbench.plan.case import Plan
from mlbench.plan.choice import Choice, chosen, only_red
from mlbench.plan.inputs import missing_inputs
from mlbench.plan.planner import make_plan
from mlbench.plan.selection import Selection
from mlbench.results.folder import DEFAULT_OUT, claimed
from mlbench.results.run import RunResult
from mlbench.results.store import read_results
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
    observer = observer or Observer()
    manifest = Path() if request.document else find_manifest(request.manifest)
    document = request.document or read_yaml(manifest)
    root = (request.root or manifest.parent).resolve()
    plan = make_plan(document, root, request.out.absolute(), request.choice.settings)
    observer.planned(plan.name or "mlbench")
    if (selection := _selection(request, plan, manifest)) is None:
        return Delivery(read_results(request.out), request.out, idle=True)
    options = _options(request, plan, selection, observer.github)
    history = read_history(request.history)
    lab = lab or _lab(request, selection, options.jobs)
    head = RunResult(name=plan.name, status="error", commit=tested_commit(), shard=selection.shard)
    with claimed(options.out) as folder:
        with observer.progress(len(selection.cases)) as progress:
            tell = observer.case_finished
            result = execute(head, selection, lab, options, folder, progress, observer.inbox, tell)
        out = request.out
        if (written := folder.end(result)) != options.out:
            warning = f"{out} cannot be written, so the results are in {written}."
            result, out = result.with_warnings(warning), written
        return deliver(result, out, request.strict_junit, history)


def _selection(request: Request, plan: Plan, manifest: Path) -> Selection | None:
    choice = request.choice
    if request.rerun_failed and not plan.mistakes:
        if (red := only_red(plan, choice, request.out)) is None:
            return None
        choice = red
    try:
        selection = chosen(plan, choice, manifest)
    except InputError:
        raise_any(plan.mistakes)  # they may be why nothing matches
        raise
    running = (case for case in selection.cases if case not in selection.left_out)
    expected_too = not request.update_expected
    missing = missing_inputs(running, plan.root, request.out.absolute(), expected_too)
    raise_any([*plan.mistakes, *missing])
    return selection


def _options(request: Request, plan: Plan, selection: Selection, github: Publishing) -> RunOptions:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = _ALL_EXCERPTS_BYTES // max(len(selection.cases), 1)
    return RunOptions(
        root=plan.root,
        out=request.out.absolute(),
        jobs=request.jobs or cpus or 1,
        again=again_command(request, plan),
        excerpt_bytes=min(_EXCERPT_BYTES, share),
        baseline=_baseline(request, plan.name, github),
        gates=sum(count_gates(case.spec.metrics, case.spec.paired) for case in plan.cases),
        fail_fast=request.fail_fast,
        keep=request.keep,
        update_expected=request.update_expected,
    )


def _baseline(request: Request, name: str, github: Publishing) -> Baseline | None:
    if request.baseline == "auto":
        from mlbench.github.api.baseline import fetch_baseline

        return fetch_baseline(name, github)
    return Baseline(read_results(Path(request.baseline))) if request.baseline else None


def _lab(request: Request, selection: Selection, jobs: int) -> Lab:
    with suppress(ValueError, OSError):  # each station holds several sockets and files
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    running = (c for c in selection.cases if not c.spec.skip and c not in selection.left_out)
    return open_lab(
        read_lab(request.lab) if request.lab else None,
        request.lab.absolute().parent if request.lab else Path.cwd(),
        jobs=jobs,
        selectors=[case.spec.device for case in running],
    )
