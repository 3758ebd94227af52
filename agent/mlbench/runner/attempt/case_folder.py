"""A case's folder in the output, as one attempt after another uses it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlbench.base.files import remove_tree
from mlbench.base.output import Output
from mlbench.results.folder import FILES, LOG
from mlbench.runner.attempt.log import STREAM_FILES
from mlbench.runner.attempt.monitoring import MONITOR_FILES
from mlbench.runner.verdict.evidence import Trace
from mlbench.runner.verdict.record import earlier_log


def open_folder(folder: Path, earlier_attempts: int) -> None:
    """An earlier attempt leaves its log, and nothing that could pass for this one's."""
    folder.mkdir(parents=True, exist_ok=True)
    if earlier_attempts:
        with suppress(FileNotFoundError):
            (folder / LOG).rename(folder / earlier_log(earlier_attempts))
        for name in STREAM_FILES:
            (folder / name).unlink(missing_ok=True)
        remove_tree(folder / FILES)
        remove_tree(folder / MONITOR_FILES)
    (folder / FILES).mkdir()


def with_excerpt(trace: Trace, folder: Path, room: int) -> Trace:
    log, head = Output(folder / LOG), room // 4
    if (size := log.size) <= room:
        return replace(trace, log_head=log.head(size))
    return replace(
        trace,
        log_head=log.head(head),
        log_tail=log.tail(room - head),
        log_omitted_bytes=size - room,
    )
