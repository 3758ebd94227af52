"""Progress on a terminal: a line for each busy device, under the cases that did not pass."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from mlbench.base.text import format_duration
from mlbench.reports.console.plain import Progress
from mlbench.reports.console.terminal import cell_width, fitted, inert, painted, silence
from mlbench.reports.verdict import OUTCOMES, count_words

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_PER_SECOND = 8


class _Screen(Console):
    def on_broken_pipe(self) -> None:
        silence()  # rich would end the process, and the reports with it


class LiveProgress(Progress):
    """Workers only leave notes here; one thread draws, so a slow terminal delays no case."""

    def __init__(self, total: int) -> None:
        super().__init__(total)
        self._started = time.monotonic()
        self._stations: dict[str, tuple[str, float]] = {}
        self._outcomes: Counter[str] = Counter()
        self._waiting_lines: list[str] = []
        self._screen = _Screen(highlight=False)

    @contextmanager
    def shown(self) -> Iterator["LiveProgress"]:
        live = Live(console=self._screen, auto_refresh=False, transient=True)
        ended = threading.Event()

        def draw() -> None:
            with suppress(OSError), live:  # the terminal may hang up
                while not ended.wait(1 / _FRAMES_PER_SECOND):
                    self._draw(live)
                self._draw(live)

        painter = threading.Thread(target=draw, name="progress", daemon=True)
        painter.start()
        try:
            yield self
        finally:
            ended.set()
            painter.join(timeout=1)

    def activity(self, station: str, text: str) -> None:
        with self._lock:
            if self._stations.get(station, ("", 0))[0] != text:
                self._stations[station] = (text, time.monotonic())

    def _record(self, outcome_name: str, line: str) -> None:
        self._outcomes[outcome_name] += 1
        if outcome_name not in ("passed", "skipped"):
            self._show(line)

    def _show(self, line: str) -> None:
        self._waiting_lines.append(line)

    def _draw(self, live: Live) -> None:
        with self._lock:
            lines, self._waiting_lines = self._waiting_lines, []
            stations, outcomes = dict(self._stations), self._outcomes.copy()
        live.update(self._frame(stations, outcomes), refresh=True)
        if lines:
            self._screen.print(Text.from_ansi("\n".join(lines)))

    def _frame(
        self, stations: dict[str, tuple[str, float]], outcomes: Counter[str]
    ) -> RenderableType:
        now = time.monotonic()
        width, height = self._screen.size
        rows = max(1, height - 4)
        names = sorted(stations)
        if len(names) > rows:  # those that have been at one thing longest matter most
            names = sorted((n for n in names if stations[n][0]), key=lambda n: stations[n][1])
        labels = {name: inert(name, 24) for name in names[:rows]}
        name_width = max(map(cell_width, labels.values()), default=0)
        spinner = _SPINNER[int(now * _FRAMES_PER_SECOND) % len(_SPINNER)]
        lines = []
        for name, label in labels.items():
            text, since = stations[name]
            label = fitted(label, name_width)
            if text:
                doing = fitted(inert(text), max(8, min(width - name_width - 12, 70)))
                lines.append(
                    f"{spinner} {label}  {doing} {painted(f'{now - since:4.0f} s', 'dim')}"
                )
            else:
                lines.append(painted(f"  {label}  idle", "dim"))
        if names[rows:]:
            lines.append(painted(f"  … and {len(names) - rows} more at work", "dim"))
        lines.append(self._totals(outcomes, now, bar_width=min(24, width // 5)))
        return Group(*(Text.from_ansi(line, no_wrap=True, overflow="ellipsis") for line in lines))

    def _totals(self, outcomes: Counter[str], now: float, bar_width: int) -> str:
        done = outcomes.total()
        filled = bar_width * done // max(self.total, done, 1)
        bar = "━" * filled + painted("─" * (bar_width - filled), "dim")
        counts = [painted(count_words(n, outcomes[n]), n) for n in OUTCOMES if outcomes[n]]
        elapsed = format_duration(max(1, round(now - self._started)))
        return f"{bar} {done:,}/{self.total:,}  {elapsed}  {', '.join(counts)}"
