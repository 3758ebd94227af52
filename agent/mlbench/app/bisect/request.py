"""What a bisection is asked, and how its caller follows and stops it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from mlbench.results.run import CaseResult


@dataclass(frozen=True)
class BisectRequest:
    """The arguments of `mlbench bisect`."""

    case: str
    good: str
    bad: str = "HEAD"
    manifest: Path | None = None
    lab: Path | None = None
    out: Path | None = None
    settings: Sequence[str] = ()
    metric: str = ""
    device: str = ""
    restart: bool = False
    token: str = field(default="", repr=False)
    """GitHub's, for fetching history."""


class Follower:
    """Shows nothing. It is also the progress of each run on the way."""

    total = 0

    def __init__(self) -> None:
        self.inbox: SimpleQueue[CaseResult | None] = SimpleQueue()
        self.cancelled = False
        self._last_notice = ""

    def cancel(self) -> None:
        """Any thread or signal handler may call it."""
        self.cancelled = True
        self.inbox.put(None)

    def say(self, text: str) -> None:
        """One line of progress."""

    def notice(self, station: str, text: str) -> None:
        if (line := f"{station}: {text}") != self._last_notice:
            self._last_notice = line
            self.say(line)

    def activity(self, station: str, text: str) -> None: ...

    def finished(self, case: CaseResult) -> None: ...
