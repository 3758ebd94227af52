"""What a run is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from mlbench.manifest.document import Document
from mlbench.plan.choice import Choice
from mlbench.results.folder import DEFAULT_OUT


@dataclass(frozen=True)
class Request:
    """The arguments of `mlbench run`."""

    manifest: Path | None = None
    document: Document | None = None
    """A manifest that is already read, or that a program made, in place of the file."""
    root: Path | None = None
    """Where the manifest's paths start, if not at its own folder."""
    command: str = ""
    """What made `document`, and so runs a red case again."""
    lab: Path | None = None
    out: Path = DEFAULT_OUT
    choice: Choice = field(default_factory=Choice)
    rerun_failed: bool = False
    baseline: str | None = None
    base: str | None = None
    """The git ref that `checkout: base` stands for."""
    jobs: int | None = None
    fail_fast: bool = False
    keep: bool = False
    update_expected: bool = False
    strict_junit: bool = False
    history: Path | None = None
    lab_is_default: bool = False
    """`lab` comes from the environment, so in a rerun the first run's lab file wins."""
