"""Makes a commit ready for the sought case: its files, its plan, and all that the case needs."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from mlbench.app.bisect.cases import for_one_commit
from mlbench.app.bisect.runs import Runs, Setting
from mlbench.app.inputs import device_envs
from mlbench.app.revisions import checkouts_of
from mlbench.base import globs
from mlbench.base.cause import CaseFault
from mlbench.base.errors import InputError
from mlbench.base.files import link_or_copy, remove_tree
from mlbench.base.secrets import masked
from mlbench.checkout.repository import Repository
from mlbench.checkout.trees import Tree
from mlbench.manifest.mistakes import Mistake
from mlbench.manifest.model import Stage
from mlbench.manifest.push import PushSpec
from mlbench.plan.case import Case, Plan
from mlbench.plan.inputs import missing_inputs
from mlbench.plan.planner import make_plan
from mlbench.plan.selection import select
from mlbench.reports.findings import reason
from mlbench.results.folder import FILES
from mlbench.results.run import CaseResult

_KEPT_BUILDS = 4  # the good end, both sides of the bracket, and the commit at hand


@dataclass(frozen=True)
class Build:
    case: Case
    """It needs nothing more, and no path or `checkout` in it depends on where it runs."""
    setting: Setting


@dataclass
class Builds:
    today: Plan
    """With only the stages that the case needs."""
    case_id: str
    repository: Repository
    good: str
    work: Path
    logs: Path
    runs: Runs
    _made: dict[str, Build | str] = field(default_factory=dict)
    _borrowed: set[Path] = field(default_factory=set)

    def of(self, commit: str) -> Build | str:
        """A text says why the commit cannot be tested."""
        self._made[commit] = build = self._made.pop(commit, None) or self._build(commit)
        ready = [name for name, each in self._made.items() if isinstance(each, Build)]
        for name in ready[:-_KEPT_BUILDS]:
            if name != self.good:
                del self._made[name]
                remove_tree(self.work / name)
        return build

    def _build(self, commit: str) -> Build | str:
        home = self.work / commit
        remove_tree(home)
        try:
            build = self._build_in(home, commit)
        except CaseFault as fault:
            build = fault.message
        if isinstance(build, str):
            remove_tree(home)
            return masked(build.replace(f"{home}/tree/", ""))
        return build

    def _build_in(self, home: Path, commit: str) -> Build | str:
        request, out = self.runs.request, home / "out"
        tree = Tree(self.repository, commit, home / "tree").folder()
        root = tree / self.today.root.relative_to(self.repository.top)
        root.mkdir(parents=True, exist_ok=True)
        plan = make_plan(self.today.document, root, out, request.settings, device_envs(request.lab))
        if plan.mistakes:
            return _first(plan.mistakes)
        try:
            chosen = select(plan.cases, ids=[self.case_id])
        except InputError as error:
            return error.message
        *needs, case = cases = for_one_commit(chosen, out, partial(self._with_pushes, root, out))
        if missing := missing_inputs(needs, root, out):
            return _first(missing)
        checkouts = checkouts_of(cases, self.today.root, self.good, commit)
        trees = dict(checkouts.trees(home / "trees", None)) if checkouts else {}
        setting = Setting(commit, root, out, trees)
        if needs:
            self.runs.follower.say(f"building {commit[:10]}")
            results = self.runs.of_needs(needs, setting)
            if broken := [each for each in results if each.status != "passed"]:
                first = min(broken, key=lambda each: each.cause is None)
                self._keep_log(commit, out, first)
                return f"{first.id}: {reason(first)}"
            _gather(case, results, out)
        # Only now, as what it needs may have built into the commit's own folder.
        case = replace(case, spec=self._with_pushes(root, out, case.spec), needs=(), gathered={})
        if missing := missing_inputs([case], root, out, expected_too=not request.metric):
            return _first(missing)
        if name := case.spec.checkout:  # two commits' cases may run side by side
            trees[unique := f"{name}@{commit}"] = trees[name]
            case = replace(case, spec=case.spec.model_copy(update={"checkout": unique}))
        return Build(case, setting)

    def _with_pushes(self, root: Path, out: Path, spec: Stage) -> Stage:
        return spec.model_copy(update={"push": [self._push(root, out, each) for each in spec.push]})

    def _push(self, root: Path, out: Path, push: PushSpec) -> PushSpec:
        """What git does not track, such as a large model, is today's at every commit."""
        if push.url:
            return push
        source = root / push.source
        inside = source.is_relative_to(root)
        if inside and not source.is_relative_to(out) and not globs.on_host(source):
            todays = Path(os.path.normpath(self.today.root / source.relative_to(root)))
            if globs.on_host(todays) and not self.repository.answer("ls-files", "--", str(todays)):
                if todays not in self._borrowed:
                    self._borrowed.add(todays)
                    self.runs.follower.say(
                        f"git does not track {todays}, so every commit gets today's"
                    )
                source = todays
        return push.model_copy(update={"source": str(source)})

    def _keep_log(self, commit: str, out: Path, case: CaseResult) -> None:
        if case.dir:
            folder = self.logs / f"{commit[:10]}-build"
            ignore = shutil.ignore_patterns(FILES)
            shutil.copytree(out / case.dir, folder, ignore=ignore, dirs_exist_ok=True)


def _gather(case: Case, results: Sequence[CaseResult], out: Path) -> None:
    """The `needs.X.dirs` folders, which a run of the needs alone does not make."""
    for folder, group in case.gathered.items():
        ids = {each.id for each in group.cases}
        for made in (out / each.dir for each in results if each.planned_id in ids):
            shutil.copytree(made / FILES, folder / made.name, copy_function=link_or_copy)


def _first(mistakes: Sequence[Mistake]) -> str:
    return f"{mistakes[0].place}: {mistakes[0].message}"
