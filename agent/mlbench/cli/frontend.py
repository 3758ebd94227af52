"""Shows a run on the console and, as a step of a workflow, on GitHub."""

import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.app.deliver import Delivery
from mlbench.base.cause import LabFault
from mlbench.base.errors import MlbenchError
from mlbench.github.settings import Publishing
from mlbench.reports.console.summary import print_summary

if TYPE_CHECKING:
    from mlbench.github.action.workflow import Workflow


class Frontend:
    """As a context, it concludes the check after any fault."""

    def __init__(self, out: Path, github: Publishing, shard: tuple[int, int] | None = None) -> None:
        self.github, self._out, self._shard = github, out, shard
        self.workflow: Workflow | None = None

    def __enter__(self) -> "Frontend":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception):
            self.planned("mlbench")
            if self.workflow:
                fault = LabFault("internal", f"mlbench broke down: {error!r}")
                self.workflow.refuse(error if isinstance(error, MlbenchError) else fault)

    def planned(self, name: str) -> None:
        """Starts the check under the run's name."""
        gc.freeze()  # a plan is many objects and no garbage
        if os.environ.get("GITHUB_ACTIONS") == "true" and not self.workflow:
            from mlbench.github.action.workflow import Workflow

            self.workflow = Workflow(name, self._out, self.github)
            self.workflow.start(self._shard)

    def show(self, delivery: Delivery) -> int:
        """Returns the exit code."""
        result = delivery.result
        if delivery.idle:
            click.echo(f"Nothing is red in {delivery.out}, so there is nothing to run again.")
        else:
            print_summary(result, delivery.out)
        return self.workflow.finish(result) if self.workflow else result.exit_code
