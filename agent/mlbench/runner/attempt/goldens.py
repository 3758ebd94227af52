"""`--update-expected`: checks that may write are put off until all else in the case is green."""

import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mlbench.base.files import link_or_copy
from mlbench.checks.check import Check, CheckContext
from mlbench.devices.waiting import stop_if
from mlbench.plan.case import Source
from mlbench.results.folder import CASES, NEEDS
from mlbench.runner.attempt.checking import (
    FinishedRun,
    ListedCheck,
    checks_to_run,
    in_brief,
    run_check,
)
from mlbench.runner.verdict.evidence import Checked

_writing = threading.Lock()


def may_write(check: Check) -> bool:
    """Any plug-in's check may act on `CheckContext.update_expected`."""
    return _is_plug_in(check) or "expected" in check.host_paths()


def update_goldens(
    runs: Sequence[FinishedRun], source: Source, stop: threading.Event
) -> Iterator[Checked]:
    """The first run that is not the base's writes. Ends with the first check that does not pass."""
    first = next(each for each in runs if each.run.variant != "base")
    for checked in _steps(first, [each for each in runs if each is not first], source, stop):
        passed = checked.result.status == "passed"
        yield in_brief(checked) if passed and checked.run != first.run else checked
        if not passed:
            return


def _steps(
    first: FinishedRun, others: Sequence[FinishedRun], source: Source, stop: threading.Event
) -> Iterator[Checked]:
    from mlbench.tensors.golden import is_settled

    ours, plug_ins = _writers(first, plug_ins=False), _writers(first, plug_ins=True)
    if others or len(ours + plug_ins) > 1:  # a lone update is all or nothing by itself
        yield from _rehearse(first, others, source)
    stop_if(stop)  # a stopped run waits only briefly, and would report the case as not finished
    updating = replace(first.context, update_expected=True)
    for listed in plug_ins:
        yield run_check(listed, first.run, updating, source)
    for other in others:
        for listed in _writers(other, plug_ins=True):
            yield run_check(listed, other.run, other.context, source)
    with _writing:  # only what an earlier case has settled can still refuse, so that goes first
        written = []
        for listed in sorted(ours, key=lambda each: not is_settled(_golden(each, updating))):
            written.append(run_check(listed, first.run, updating, source))
            if written[-1].result.status != "passed":
                break
    yield from written


def _rehearse(first: FinishedRun, others: Iterable[FinishedRun], at: Source) -> Iterator[Checked]:
    """Updates copies of the golden files, and holds every other run to the copies."""
    ours = _writers(first, plug_ins=False)
    with TemporaryDirectory(prefix=".drafts-", dir=first.context.case_folder) as folder:
        drafts = {
            golden: _copy(golden, Path(folder, str(index), golden.name))
            for index, golden in enumerate({_golden(each, first.context) for each in ours})
            if not _is_a_result(golden, first.context)
        }
        for listed in ours:
            checked = _on_draft(listed, first, drafts, at, update=True)
            if checked.result.status != "passed":
                yield checked
        for other in others:
            for listed in _writers(other, plug_ins=False):
                yield _on_draft(listed, other, drafts, at, update=False)


def _on_draft(
    listed: ListedCheck, run: FinishedRun, drafts: Mapping[Path, Path], at: Source, *, update: bool
) -> Checked:
    if (draft := drafts.get(_golden(listed, run.context))) is None:
        return run_check(listed, run.run, run.context, at)
    redirected = replace(listed, check=listed.check.model_copy(update={"expected": str(draft)}))
    context = replace(run.context, update_expected=update, out=None)
    checked = run_check(redirected, run.run, context, at)
    written = listed.check.host_paths()["expected"]
    message, *details = (
        line.replace(str(draft), written)
        for line in (checked.result.message, *checked.result.details)
    )
    if not update and checked.result.status != "passed":
        details.append("not updated: the runs of this case do not agree with each other.")
    named = checked.result.model_copy(update={"message": message, "details": details})
    return replace(checked, result=named)


def _writers(run: FinishedRun, *, plug_ins: bool) -> list[ListedCheck]:
    writers = [each for each in checks_to_run(run.spec, run.ended) if may_write(each.check)]
    return [each for each in writers if _is_plug_in(each.check) == plug_ins]


def _is_plug_in(check: Check) -> bool:
    return not type(check).__module__.startswith("mlbench.")


def _golden(listed: ListedCheck, context: CheckContext) -> Path:
    return (context.root / listed.check.host_paths()["expected"]).resolve()


def _is_a_result(golden: Path, context: CheckContext) -> bool:
    out = context.out
    return out is not None and any(
        golden.is_relative_to((out / n).resolve()) for n in (CASES, NEEDS)
    )


def _copy(golden: Path, draft: Path) -> Path:
    """Links are safe, since an update replaces a file and never writes into it."""
    draft.parent.mkdir()
    if golden.is_dir():
        shutil.copytree(golden, draft, copy_function=link_or_copy, ignore_dangling_symlinks=True)
    elif golden.exists():
        link_or_copy(golden, draft)
    return draft
