"""Answers the judges from what is on record, and runs the case for what is not."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, ValidationError

from mlbench.app.bisect.builds import Build, Builds
from mlbench.app.bisect.cases import alone, in_turns
from mlbench.app.bisect.outcomes import pairs_of, trial_of
from mlbench.app.bisect.runs import Runs, Setting
from mlbench.app.bisect.trials import Pairs, Trial
from mlbench.base.files import remove_tree, write_text
from mlbench.base.spec import Record
from mlbench.plan.case import Case
from mlbench.results.folder import FILES
from mlbench.results.metric import OperatorChange
from mlbench.results.run import CaseResult

_TRIES_OF_A_BATCH = 5  # one crash of a flaky program spoils it


class Notes(Record):
    trials: dict[str, Trial] = Field(default_factory=dict)
    pairs: dict[str, list[Pairs]] = Field(default_factory=dict)
    """For two commits, each batch."""
    device: str = ""
    model: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Notes":
        """Damaged notes are as good as none."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()


@dataclass
class Journal:
    commits: list[str]
    notes: Notes
    path: Path
    builds: Builds
    runs: Runs

    def trial(self, commit: int, number: int, *, once: bool = False) -> Trial:
        name = f"{self.commits[commit][:10]}-{'once' if once else f'run{number + 1}'}"
        if name not in self.notes.trials:
            if isinstance(build := self.builds.of(self.commits[commit]), str):
                trial = Trial(status="unbuilt", message=build)
            else:
                case = alone(build.case, once=once, checks=not self.runs.request.metric)
                trial = trial_of(self._run(case, build.setting, name), case.spec)
            self.notes.trials[name] = trial
            self._save()
        return self.notes.trials[name]

    def pairs(self, old: int, new: int, count: int) -> Pairs:
        older, newer = self.commits[old], self.commits[new]
        batches = self.notes.pairs.setdefault(name := f"{newer[:10]}-vs-{older[:10]}", [])
        joined: Pairs = {}
        for batch in batches:
            for metric, pairs in batch.items():
                joined.setdefault(metric, []).extend(pairs)
        given_up = batches[-_TRIES_OF_A_BATCH:] == [{}] * _TRIES_OF_A_BATCH
        if (done := max(map(len, joined.values()), default=0)) >= count or given_up:
            return joined
        self.runs.follower.say(f"timing {newer[:10]} against {older[:10]}, up to pair {count}")
        result = self._run_both(older, newer, count - done, f"{name}-{len(batches) + 1}")
        batches.append(pairs_of(result) if result else {})
        self._save()
        return self.pairs(old, new, count)

    def operators(self, old: int, new: int, metric: str) -> list[OperatorChange]:
        """Those that account for the slowdown, if the stage has `operators`."""
        older, newer = self.commits[old], self.commits[new]
        if not (isinstance(build := self.builds.of(newer), Build) and build.case.spec.operators):
            return []
        self.runs.follower.say(f"profiling {newer[:10]} against {older[:10]}")
        result = self._run_both(older, newer, 1, f"{newer[:10]}-profile", profiled=True)
        changes = (
            each.change for each in (result.metrics if result else ()) if each.name == metric
        )
        return [operator for change in changes if change for operator in change.operators]

    def forget(self) -> None:
        self.notes = Notes()

    def why_untestable(self, commit: int) -> str:
        start = self.commits[commit][:10]
        found = (trial for name, trial in self.notes.trials.items() if name.startswith(start))
        return next((trial.message for trial in found if trial.message), "it cannot be measured.")

    def _run_both(
        self, older: str, newer: str, count: int, name: str, *, profiled: bool = False
    ) -> CaseResult | None:
        base, candidate = self.builds.of(older), self.builds.of(newer)
        if isinstance(base, str) or isinstance(candidate, str):
            return None
        trees = {**base.setting.trees, **candidate.setting.trees}
        case = in_turns(base.case, candidate.case, count, profiled=profiled)
        return self._run(case, replace(candidate.setting, trees=trees), name)

    def _run(self, case: Case, setting: Setting, name: str) -> CaseResult:
        out = self.builds.logs / name
        result = self.runs.of_sought(case, replace(setting, out=out))
        if result.dir:
            remove_tree(out / result.dir / FILES)
        return result

    def _save(self) -> None:
        where = {"device": self.runs.device, "model": self.runs.model}
        write_text(self.path, self.notes.model_copy(update=where).model_dump_json())
