"""A case on its way through a run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from mlbench.devices.protocol import Push
from mlbench.manifest.model import Stage
from mlbench.metrics.baseline import Baseline
from mlbench.plan.case import Case
from mlbench.plan.inputs import pushes_of
from mlbench.runner.downloads.cache import DownloadCache
from mlbench.runner.retries import Placement, placement_of
from mlbench.runner.verdict.evidence import AttemptEvidence, Evidence

if TYPE_CHECKING:
    from mlbench.checkout.trees import Trees
    from mlbench.runner.stage_cache.store import Store


class Watcher(Protocol):
    def activity(self, station: str, text: str) -> None: ...

    def notice(self, station: str, text: str) -> None: ...


@dataclass(frozen=True)
class RunOptions:
    root: Path
    out: Path
    jobs: int
    again: Callable[[Case], str]
    """Gives the command that runs a case alone."""
    excerpt_bytes: int
    """How much of a red case's log goes into the results."""
    baseline: Baseline | None = None
    gates: int = 0
    """How many speed gates the whole plan has."""
    fail_fast: bool = False
    keep: bool = False
    update_expected: bool = False
    trees: "Trees" = field(default_factory=dict)
    cache: "Store | None" = None
    downloads: DownloadCache = field(default_factory=DownloadCache)

    def pushes_of(self, spec: Stage) -> list[Push]:
        return pushes_of(spec, self.root, self.downloads.folder)


@dataclass(eq=False, slots=True)
class Job:
    evidence: Evidence
    planned: Case
    """What other cases name in their `needs`. It is `case` itself, but for a selector's `each`."""
    placement: Placement = field(default_factory=Placement)

    @property
    def case(self) -> Case:
        return self.evidence.case

    @property
    def is_choosy(self) -> bool:
        """It has failed, or is a second opinion, so not every matching device will do."""
        return self.placement.model is not None

    def add(self, attempt: AttemptEvidence) -> None:
        self.evidence = replace(self.evidence, attempts=(*self.evidence.attempts, attempt))
        self.placement = placement_of(self.evidence)
