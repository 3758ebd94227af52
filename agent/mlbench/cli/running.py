"""Carries out `mlbench run`: reads its inputs, runs the cases and delivers the result."""

import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import click

from mlbench.base import limits, shell
from mlbench.base.errors import Cancelled, InputError
from mlbench.cli.options.selection import DEFAULT_OUT, Choice, chosen, only_red, planned
from mlbench.cli.reporting import deliver, in_workflow, read_history
from mlbench.github.settings import Publishing
from mlbench.lab.inventory import Lab, open_lab
from mlbench.manifest.document import Document
from mlbench.manifest.find import find_manifest
from mlbench.manifest.lab import read_lab
from mlbench.manifest.yaml import read_yaml
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.spec import count_gates
from mlbench.plan.case import Case, Plan
from mlbench.plan.inputs import missing_inputs
from mlbench.plan.selection import Selection
from mlbench.reports.console.progress import progress_for
from mlbench.results.folder import claimed
from mlbench.results.store import read_results
from mlbench.runner.job import RunOptions
from mlbench.runner.run import execute
from mlbench.runner.scheduling.scheduler import Inbox

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_EXCERPT_BYTES = 16 * limits.KIB
_ALL_EXCERPTS_BYTES = 32 * limits.MIB


@dataclass(frozen=True)
class Request:
    """The arguments of `mlbench run`."""

    manifest: Path | None = None
    lab: Path | None = None
    out: Path = DEFAULT_OUT
    choice: Choice = field(default_factory=Choice)
    github: Publishing = field(default_factory=Publishing)
    rerun_failed: bool = False
    baseline: str | None = None
    jobs: int | None = None
    fail_fast: bool = False
    keep: bool = False
    update_expected: bool = False
    strict_junit: bool = False
    history: Path | None = None


def run_manifest(data: dict[str, Any], root: Path, lab: Path | None, out: Path) -> int:
    """Runs a manifest that a command made from its own arguments."""
    return run_request(Request(lab=lab, out=out), (Document("arguments", data), root))


def run_request(request: Request, made: tuple[Document, Path] | None = None) -> int:
    """Returns the exit code."""
    _on_stop_signal(_give_up)
    with in_workflow(request.out, request.github, request.choice.shard) as start_check:
        manifest = None
        if made is None:
            manifest = find_manifest(request.manifest)
            made = read_yaml(manifest), manifest.parent
        document, root = made
        plan = planned(document, root.resolve(), request.out, request.choice.settings)
        workflow = start_check(plan.name or "mlbench")
        selection = _selection(request, plan, document, manifest)
        if selection is None:
            click.echo(f"Nothing is red in {request.out}, so there is nothing to run again.")
            return workflow.finish(read_results(request.out)) if workflow else 0
        again = (
            _again(request, plan) if manifest else lambda _: shell.join(["mlbench", *sys.argv[1:]])
        )
        options = _options(request, plan, selection, again)
        history = read_history(request.history)
        lab = _lab(request, selection, options.jobs)
        inbox: Inbox = SimpleQueue()
        _on_stop_signal(lambda: inbox.put(None))
        with claimed(options.out) as folder:
            with progress_for(len(selection.cases)) as progress:
                tell = workflow.case_finished if workflow else lambda case: None
                result = execute(selection, lab, options, folder, progress, inbox, tell)
            out = request.out
            if (written := folder.end(result)) != options.out:
                warning = f"{out} cannot be written, so the results are in {written}."
                result, out = result.model_copy(update={"warnings": [warning]}), written
            exit_code = deliver(result, out, request.strict_junit, history, workflow)
    if result.cancelled:
        _leave_at_once(exit_code)
    return exit_code


def _selection(
    request: Request, plan: Plan, document: Document, manifest: Path | None
) -> Selection | None:
    choice = request.choice
    if request.rerun_failed and not document.mistakes:
        if (red := only_red(plan, choice, request.out)) is None:
            return None
        choice = red
    try:
        selection = chosen(plan, choice, manifest)
    except InputError:
        document.raise_mistakes()  # they may be why nothing matches
        raise
    running = (case for case in selection.cases if case not in selection.left_out)
    expected_too = not request.update_expected
    document.mistakes += missing_inputs(running, plan.root, request.out.absolute(), expected_too)
    document.raise_mistakes()
    return selection


def _options(
    request: Request, plan: Plan, selection: Selection, again: Callable[[Case], str]
) -> RunOptions:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = _ALL_EXCERPTS_BYTES // max(len(selection.cases), 1)
    return RunOptions(
        root=plan.root,
        out=request.out.absolute(),
        jobs=request.jobs or cpus or 1,
        again=again,
        excerpt_bytes=min(_EXCERPT_BYTES, share),
        baseline=_baseline(request, plan.name),
        gates=sum(count_gates(case.spec.metrics, case.spec.paired) for case in plan.cases),
        fail_fast=request.fail_fast,
        keep=request.keep,
        update_expected=request.update_expected,
    )


def _baseline(request: Request, name: str) -> Baseline | None:
    if request.baseline == "auto":
        from mlbench.github.api.baseline import fetch_baseline

        return fetch_baseline(name, request.github)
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


def _again(request: Request, plan: Plan) -> Callable[[Case], str]:
    words = ["mlbench", "run", *([str(request.manifest)] if request.manifest else [])]
    if request.lab and str(request.lab) != os.environ.get("MLBENCH_LAB"):
        words += ["--lab", str(request.lab)]
    if request.baseline and request.baseline != "auto":
        words += ["--baseline", request.baseline]
    words += [word for setting in request.choice.settings for word in ("--set", setting)]
    stages = {case.stage for case in plan.cases}

    @cache
    def is_part_of_another(start: str) -> bool:
        if start.endswith("["):
            return sum(f"{stage}[".endswith(start) for stage in stages) > 1
        return sum(start in case.id for case in plan.cases) > 1

    def again(case: Case) -> str:
        exact = is_part_of_another(case.id[: len(case.stage) + 1])
        return shell.join([*words, "--case" if exact else "-k", case.id])

    return again


def _on_stop_signal(react: Callable[[], None]) -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: react())


def _give_up() -> None:
    raise Cancelled


def _leave_at_once(exit_code: int) -> None:
    """Python would wait for the threads of a long comparison whose result nobody wants."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(exit_code)
