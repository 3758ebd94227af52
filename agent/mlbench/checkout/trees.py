"""The trees that the `checkout` of a run's stages name. Each is written once, when first pushed."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.files import remove_tree
from mlbench.base.git import GitError
from mlbench.checkout.edits import Edits
from mlbench.checkout.export import export
from mlbench.checkout.repository import Repository, reason_of


@dataclass
class Tree:
    repository: Repository
    commit: str
    place: Path
    edits: Edits | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def identity(self) -> str:
        """The same for the same files, whichever commit holds them."""
        files = self.repository.ask("rev-parse", f"{self.commit}^{{tree}}")
        return f"{files}+{self.edits.digest}" if self.edits else files

    def folder(self) -> Path:
        with self._lock:
            if not self.place.exists():
                self._write()
        return self.place

    def _write(self) -> None:
        partial = self.place.with_suffix(".partial")
        remove_tree(partial)
        try:
            export(self.repository, self.commit, partial)
        except GitError as error:
            raise LabFault(
                "checkout",
                f"git cannot write the files of {self.commit[:12]}: {reason_of(error)}.",
                "Check the runner's disk, and that git can fetch from the remote.",
                transient=False,
            ) from None
        if self.edits:
            self.edits.apply(partial)
        partial.rename(self.place)


Trees = Mapping[str, Tree]
"""By the value of `checkout`."""
