"""`mlbench bisect`, from its arguments to its finding."""

import fcntl
import hashlib
import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mlbench.app.bisect.builds import Builds
from mlbench.app.bisect.decide import Decision, decide
from mlbench.app.bisect.journal import Journal, Notes
from mlbench.app.bisect.request import BisectRequest, Follower
from mlbench.app.bisect.runs import ModelChanged, Runs
from mlbench.app.bisect.search import Bracket, Side
from mlbench.app.cache import cache_folder
from mlbench.app.inputs import device_envs, lab_for
from mlbench.app.revisions import for_fetching
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.base.files import remove_tree, write_text
from mlbench.base.secrets import masked, masker
from mlbench.base.text import plural
from mlbench.checkout.repository import Repository
from mlbench.manifest.find import find_manifest
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.yaml import read_yaml
from mlbench.plan.case import Plan
from mlbench.plan.needs import needed_names
from mlbench.plan.planner import make_plan
from mlbench.plan.selection import Selection, select
from mlbench.results.bisection import Bisection
from mlbench.results.folder import DEFAULT_OUT
from mlbench.results.secrets import masked_record

_KEPT_DAYS = 14
_LOCK = ".bisect"


def bisect(request: BisectRequest, follower: Follower) -> Bisection:
    plan, case_id, model = _todays_plan(request)
    if model in _device_names(request, plan):  # as after `each: device`
        request, model = replace(request, device=model), ""
    repository = Repository.around(plan.root)
    commits = _line(for_fetching(plan.root, request.token), request, follower)
    found = Bisection(case=request.case, good=commits[0], bad=commits[-1], message="")
    if len(commits) == 1:
        return found.model_copy(update={"message": "they are the same commit."})
    with _folder_for(request, plan, commits) as folder:
        path = folder / "journal.json"
        notes = Notes() if request.restart else Notes.read(path)
        if notes.trials:
            follower.say("taking up the earlier search; --restart would forget it")
        else:
            remove_tree(folder / "logs")
        runs = Runs(request, follower, request.device or notes.device, model or notes.model)
        builds = Builds(
            plan, case_id, repository, commits[0], folder / "work", folder / "logs", runs
        )
        journal = Journal(commits, notes, path, builds, runs)
        follower.say(f"{plural(len(commits) - 1, 'commit')}; logs go to {builds.logs}")
        try:
            decision = _decision(journal, request.metric)
            if (step := decision.found) and decision.metric:
                with suppress(LabFault, ModelChanged):  # the commit is known by now
                    operators = journal.operators(step.good, step.bad, decision.metric)
                    found = found.model_copy(update={"operators": operators})
        except InputError:  # what the user now mends may be nothing that names this folder
            path.unlink(missing_ok=True)
            raise
        finally:
            remove_tree(builds.work)
        found = masked_record(_finding(found, decision, journal, repository), masker())
        write_text(folder / "bisection.json", found.model_dump_json(indent=1))
        path.unlink()
    return found


def _decision(journal: Journal, metric: str) -> Decision:
    while True:
        try:
            return decide(journal, len(journal.commits) - 1, _Narrator(journal), metric)
        except ModelChanged:
            journal.runs.follower.say(f"starting anew on {journal.runs.device}, of another model")
            journal.forget()


def _todays_plan(request: BisectRequest) -> tuple[Plan, str, str]:
    """Also the case's id in it, and what follows the @ of an id such as `infer@Pixel 8`."""
    path = find_manifest(request.manifest)
    out, envs = DEFAULT_OUT.absolute(), device_envs(request.lab)
    plan = make_plan(read_yaml(path), path.parent.resolve(), out, request.settings, envs)
    raise_any(plan.mistakes)
    each = (case.id for case in plan.cases if case.spec.device.each)
    case_id = next((name for name in each if request.case.startswith(f"{name}@")), request.case)
    cases = select(plan.cases, ids=[case_id])
    raise_any([mistake for case in cases for mistake in case.unset])
    # An old commit may lack what other stages are planned from.
    data, names = plan.document.data, {str(cases[-1].source.key)}
    while (
        needed := {
            name.partition("/")[0] for each in names for name in needed_names(data["stages"][each])
        }
        - names
    ):
        names |= needed
    stages = {name: stage for name, stage in data["stages"].items() if name in names}
    document = replace(plan.document, data=data | {"stages": stages})
    return replace(plan, document=document), case_id, request.case[len(case_id) + 1 :]


def _device_names(request: BisectRequest, plan: Plan) -> list[str]:
    each = Selection(plan.name, [case for case in plan.cases if case.spec.device.each], {})
    return [station.name for station in lab_for(request.lab, each, jobs=1).stations]


def _line(repository: Repository, request: BisectRequest, follower: Follower) -> list[str]:
    good, bad = repository.commit(request.good), repository.commit(request.bad)
    commits = repository.first_parents(good, bad)
    if len(commits) == 1 and good != bad:
        raise InputError(
            f'"{request.bad}" comes before "{request.good}".', "Swap --good and --bad."
        )
    if commits[0] != good:
        follower.say(f"{good[:10]} is on a side branch, so the search starts at {commits[0][:10]}")
    return commits


@contextmanager
def _folder_for(request: BisectRequest, plan: Plan, commits: list[str]) -> Iterator[Path]:
    """The same for the same question, and outside the user's tree."""
    asked = [plan.document.data, str(plan.root), commits[0], commits[-1], request.case]
    asked += [request.metric, list(map(masked, request.settings))]
    digest = hashlib.sha256(json.dumps(asked, default=str).encode()).hexdigest()[:12]
    home = request.out.resolve() if request.out else cache_folder() / "bisect"
    folder = home / f"bisect-{digest}"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (folder / _LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("the same bisection is running already.", "Wait for it.") from None
        except OSError:
            pass  # a file system without locks
        for mark in () if request.out else home.glob(f"*/{_LOCK}"):
            with suppress(OSError):
                if time.time() - mark.stat().st_mtime > _KEPT_DAYS * 86_400:
                    remove_tree(mark.parent)
        yield folder


@dataclass(frozen=True)
class _Narrator:
    journal: Journal

    def say(self, text: str) -> None:
        self.journal.runs.follower.say(text)

    def judged(self, commit: int, side: Side, bracket: Bracket) -> None:
        said = {"unsure": "too close to call"}.get(side, f"{side}")
        if side == "untestable":
            said = f"skipped ({self.journal.why_untestable(commit).rstrip('.')})"
        left = bracket[1] - bracket[0]
        steps = f", about {plural(math.ceil(math.log2(left)), 'step')}" if left > 1 else ""
        self.say(f"{self.journal.commits[commit][:10]} is {said}; {left} left{steps}")


def _finding(
    head: Bisection, decision: Decision, journal: Journal, repository: Repository
) -> Bisection:
    update: dict[str, object] = {"message": decision.message, "logs": str(journal.builds.logs)}
    update["device"] = journal.runs.device
    if found := decision.found:
        candidates = journal.commits[found.good + 1 : found.bad + 1]
        skipped = {journal.commits[n]: journal.why_untestable(n) for n in sorted(found.untestable)}
        log = ("log", "--first-parent", "--no-show-signature", "--format=%H %s", "-z")
        lines = repository.records(*log, f"-{len(candidates)}", candidates[-1], "--")
        update |= {
            "culprit": candidates[0] if len(candidates) == 1 else None,
            "candidates": candidates,
            "skipped": list(skipped),
            "reasons": skipped,
            "subjects": dict(line.partition(" ")[::2] for line in lines),
            "metric": decision.metric,
            "ratio": decision.ratio,
            "whole_ratio": decision.whole_ratio,
        }
    return head.model_copy(update=update)
