"""How a caller follows a run, and stops it."""

from contextlib import AbstractContextManager, nullcontext
from queue import SimpleQueue

from mlbench.github.settings import Publishing
from mlbench.results.run import CaseResult
from mlbench.runner.run import Progress


class _Silence:
    total = 0

    def activity(self, station: str, text: str) -> None: ...

    def notice(self, station: str, text: str) -> None: ...

    def finished(self, case: CaseResult) -> None: ...


class Observer:
    """Shows nothing. One object serves one run."""

    github = Publishing()
    """Whose results `--baseline auto` fetches, and with which token."""

    def __init__(self) -> None:
        self.inbox: SimpleQueue[CaseResult | None] = SimpleQueue()

    def cancel(self) -> None:
        """Any thread or signal handler may call it."""
        self.inbox.put(None)

    def planned(self, name: str) -> None:
        """The run has a name."""

    def progress(self, total: int) -> AbstractContextManager[Progress]:
        """Is open while cases run."""
        return nullcontext(_Silence())

    def case_finished(self, case: CaseResult) -> None:
        """Is called in the thread that started the run."""
