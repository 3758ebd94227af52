"""What a run does because it is a step of a GitHub workflow."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mlbench.base.errors import MlbenchError
from mlbench.base.text import format_duration
from mlbench.github.action import commands
from mlbench.github.api.conclusion import Outcome, outcome_of, refusal
from mlbench.github.event import current_event
from mlbench.github.settings import Names, Publishing
from mlbench.reports.annotations import Annotation
from mlbench.reports.findings import log_excerpt, subject
from mlbench.reports.verdict import WORDS
from mlbench.results.run import EXIT_CODES, CaseResult, RunResult

if TYPE_CHECKING:
    from mlbench.github.api.publisher import Publisher

FILES = {"results": "results.json", "junit": "junit.xml", "report": "report.html"}
_ANNOTATIONS_PER_LEVEL = 10  # the runner keeps no more
_BEGIN_WAIT_SECONDS = 15


class Workflow:
    """No method raises: trouble with GitHub becomes a warning, and the verdict stays."""

    def __init__(self, name: str, out: Path, publishing: Publishing) -> None:
        self._out = out
        self._publishing = publishing
        self._names = Names.of(name, publishing)
        self._shard: tuple[int, int] | None = None
        self._publisher: Publisher | None = None
        self._beginning: threading.Thread | None = None

    def start(self, shard: tuple[int, int] | None) -> None:
        """Shows the check as in progress, while the run goes ahead."""
        self._shard = shard
        if self._publishes:
            self._beginning = threading.Thread(target=self._begin, name="github", daemon=True)
            self._beginning.start()

    def take_over(self, shard: tuple[int, int] | None) -> None:
        """In place of `start`, when an earlier step has started the check and died."""
        self._shard = shard
        self._get_publisher().take_over()

    def case_finished(self, case: CaseResult) -> None:
        title = f"{WORDS[case.status]}: {subject(case)} ({format_duration(case.duration_s)})"
        parts = (part.rstrip("\n") for part in (log_excerpt(case), case.message))
        commands.emit(commands.group(title, "\n".join(filter(None, parts))))

    def finish(self, result: RunResult) -> int:
        """Returns the step's exit code."""
        if result.shard:
            self._shard = (result.shard.index, result.shard.count)
        with _as_warning("The result was not published"):
            files = {key: self._out.absolute() / name for key, name in FILES.items()}
            outputs = {key: str(path) for key, path in files.items() if path.is_file()}
            outputs["artifact"] = self._names.artifact(self._shard)
            if (event := current_event()).from_comment and self._beginning:
                self._beginning.join(_BEGIN_WAIT_SECONDS)
                event = self._get_publisher().event
            self._tell(outcome_of(result, event.commit), outputs)
        excused = not (self._publishing.fail_on_lab_error or result.cancelled)
        return 0 if result.status == "error" and excused else EXIT_CODES[result.status]

    def refuse(self, error: MlbenchError) -> None:
        """Ends a run that has no results, such as one whose manifest is wrong."""
        with _as_warning("The error was not published"):
            self._tell(refusal(error), {})

    @property
    def _publishes(self) -> bool:
        """One shard of several knows only part of the verdict, and leaves the API to `merge`."""
        asked = self._publishing
        wanted = asked.check or asked.comment or asked.statuses != "none"
        return bool(asked.token and wanted) and (self._shard is None or self._shard[1] == 1)

    def _get_publisher(self) -> "Publisher":
        from mlbench.github.api.publisher import Publisher  # httpx is slow to import

        if self._publisher is None:
            self._publisher = Publisher(current_event(), self._names, self._publishing)
        return self._publisher

    def _begin(self) -> None:
        with _as_warning("The check run was not started"):
            self._get_publisher().begin()

    def _tell(self, outcome: Outcome, outputs: dict[str, str]) -> None:
        commands.emit("".join(_annotation_commands(outcome.annotations)))
        tell_runner(outcome, outputs)
        if self._beginning:
            self._beginning.join(_BEGIN_WAIT_SECONDS)
        if self._publishes:
            for warning in self._get_publisher().end(outcome):
                commands.warn(warning)
        with _as_warning("The step's outputs were not set"):
            commands.set_outputs({"ended": "true"})  # or else the action's next step takes over


def tell_runner(outcome: Outcome, outputs: dict[str, str]) -> None:
    with _as_warning("The step's outputs were not set"):
        commands.set_outputs({"status": outcome.status, **outputs})
    with _as_warning("The step summary was not written"):
        commands.add_summary(outcome.markdown(commands.summary_room()))


def _annotation_commands(annotations: list[Annotation]) -> Iterator[str]:
    # Two warnings stay free for what GitHub's API may have to say.
    used = Counter({"warning": 2})
    for annotation in annotations:
        used[annotation.level] += 1
        if used[annotation.level] <= _ANNOTATIONS_PER_LEVEL:
            place = annotation.place
            where = {"file": place.file, "line": place.line, "col": place.column} if place else {}
            yield commands.command(
                annotation.level, annotation.message, **where, title=annotation.title
            )


@contextmanager
def _as_warning(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        commands.warn(f"{what}: {error}")
