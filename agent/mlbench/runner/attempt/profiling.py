"""The profiling runs of an attempt. They follow the timed ones, and judge nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlbench.base.cause import CaseFault
from mlbench.base.errors import Cancelled
from mlbench.base.files import remove_tree
from mlbench.metrics.extract.operators import read_operators
from mlbench.metrics.operators.attribution import explained, is_slowdown
from mlbench.metrics.operators.profile import Operator
from mlbench.metrics.operators.records import joined
from mlbench.metrics.series import Variant
from mlbench.results.metric import MetricResult
from mlbench.results.operators import ProfiledOperator
from mlbench.runner.attempt.commands import Commands
from mlbench.runner.attempt.log import CaseLog
from mlbench.runner.verdict.evidence import NotProfiled
from mlbench.runner.verdict.problems import key_of
from mlbench.runner.verdict.proof import spec_of

_FOLDER = "profiling"


@dataclass
class Profiling:
    commands: Commands
    _runs: dict[Variant | None, list[list[Operator]]] = field(default_factory=dict)

    def run(self, metrics: Sequence[MetricResult]) -> None:
        commands, recorder = self.commands, self.commands.recorder
        case, folder = commands.earlier.case, commands.folder / _FOLDER
        folder.mkdir(exist_ok=True)
        failed: set[Variant | None] = set()
        with closing(CaseLog(folder)) as log:
            for variant in self._turns(metrics):
                if commands.stop.wait(case.spec.paired.cooldown if case.spec.paired else 0):
                    raise Cancelled
                try:
                    if variant not in failed:
                        found = self._profile(variant, log, folder / ".files")
                        self._runs.setdefault(variant, []).append(found)
                except CaseFault as fault:
                    failed.add(variant)
                    whose = "the base's" if variant == "base" else "a"
                    recorder.note(NotProfiled(f"{whose} profiling run gave nothing: {fault}"))
        own = self._runs.get("candidate" if case.spec.paired else None, [])
        recorder.trace = replace(recorder.trace, operators=joined(own))

    def explain(self, metric: MetricResult) -> MetricResult:
        if not self._is_slowdown(metric):
            return metric
        return explained(metric, self._of_base(), self.commands.recorder.trace.operators)

    def _is_slowdown(self, metric: MetricResult) -> bool:
        spec = self.commands.earlier.case.spec
        profiled = spec.operators is not None and is_slowdown(metric)
        return profiled and not spec.metrics[key_of(metric, spec)].exact

    def _turns(self, metrics: Sequence[MetricResult]) -> Iterator[Variant | None]:
        """A stage that is not paired may become a baseline, so it takes every run."""
        spec = self.commands.earlier.case.spec
        assert spec.operators
        if not spec.paired:
            yield from [None] * (spec.operators.runs if spec.metrics else 1)
        elif any(map(self._is_slowdown, metrics)):
            order: tuple[Variant, Variant] = ("base", "candidate")
            for pair in range(spec.operators.runs):
                yield from reversed(order) if pair % 2 else order
        else:
            yield "candidate"

    def _profile(self, variant: Variant | None, log: CaseLog, scratch: Path) -> list[Operator]:
        spec = spec_of(self.commands.earlier.case, variant).operators
        assert spec
        try:
            return read_operators(spec, self.commands.profile(variant, log, spec.file, scratch))
        finally:
            if scratch.exists():
                remove_tree(scratch)

    def _of_base(self) -> Sequence[ProfiledOperator]:
        case, baseline = self.commands.earlier.case, self.commands.options.baseline
        facts = self.commands.station.facts
        if case.spec.paired or not (baseline and facts):
            return joined(self._runs.get("base", []))
        stored = baseline.case(case.id, facts)
        return [] if isinstance(stored, str) else stored.operators
