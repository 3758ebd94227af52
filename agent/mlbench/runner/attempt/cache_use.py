"""What one attempt does with the cache."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from mlbench.base.errors import MlbenchError
from mlbench.base.secrets import masker
from mlbench.base.text import format_size, one_line
from mlbench.checks.check import CheckContext
from mlbench.devices.protocol import Exit, Push, Sink
from mlbench.lab.station import Station
from mlbench.results.secrets import holds_secret
from mlbench.runner.job import RunOptions
from mlbench.runner.stage_cache.key import key_of
from mlbench.runner.stage_cache.stored_run import RECORD, STREAMS, Playback, StoredRun
from mlbench.runner.verdict.evidence import Event, Evidence, NotCached, Reused
from mlbench.runner.verdict.proof import why_not_reusable


class CacheUse:
    """Trouble with the cache is a warning, and never part of a verdict."""

    def __init__(
        self,
        earlier: Evidence,
        station: Station,
        options: RunOptions,
        stop: threading.Event,
        note: Callable[[Event], None],
    ) -> None:
        self._earlier, self._options, self._note = earlier, options, note
        folders = {"out": options.out, "root": options.root}
        self._key_of = partial(
            key_of, station=station, trees=options.trees, folders=folders, stop=stop
        )
        self._missed: tuple[str, Sequence[Push]] | None = None
        self._printed: list[tuple[int, int]] = []
        self._lock = threading.Lock()

    def find(self, pushes: Sequence[Push]) -> Playback | None:
        """A retry runs the command, and so does a run whose work folder is to be kept."""
        spec, store = self._earlier.case.spec, self._options.cache
        if not (spec.cache and store):
            return None
        if why := why_not_reusable(spec):
            self._note(NotCached(why))
            return None
        key = self._key_of(spec, pushes)
        if not (self._earlier.attempts or self._options.keep) and (archive := store.open(key)):
            with suppress(KeyError, ValueError):
                found = Playback(
                    archive, StoredRun.model_validate(json.loads(archive.read(RECORD)))
                )
                self._note(Reused(found.stored.made))
                return found
        self._missed = key, tuple(pushes)
        return None

    def sinks(self, stdout: Sink, stderr: Sink) -> tuple[Sink, Sink]:
        """These note how the streams take turns, which a check of the log can see."""

        def receive(number: int, sink: Sink, data: bytes) -> None:
            with self._lock:
                goes_on = self._printed and self._printed[-1][0] == number
                self._printed.append(
                    (number, len(data) + (self._printed.pop()[1] if goes_on else 0))
                )
                sink(data)

        if not self._missed:
            return stdout, stderr
        return partial(receive, 0, stdout), partial(receive, 1, stderr)

    def store(self, exit: Exit, context: CheckContext, pulled: Path) -> None:
        """Call it for an attempt that has passed."""
        try:
            why = self._store(*self._missed, exit, context, pulled) if self._missed else ""
        except (OSError, MlbenchError) as error:
            why = f"the cache cannot be written: {error}"
        if why:
            self._note(NotCached(why))

    def _store(
        self, key: str, pushes: Sequence[Push], exit: Exit, context: CheckContext, pulled: Path
    ) -> str:
        store, streams = self._options.cache, (context.stdout, context.stderr)
        assert store is not None
        files = {
            entry.path: folder / entry.path
            for folder in (pulled, context.folder)
            for entry in context.entries
            if entry.kind == "file" and (folder / entry.path).is_file()
        }
        size = sum(map(os.path.getsize, files.values())) + sum(each.size for each in streams)
        if size > store.most_bytes:
            return f"its {format_size(size)} are more than MLBENCH_CACHE_SIZE allows"
        if holder := _holder_of_a_secret(context, files):
            return f"{holder} holds a secret"
        if key != self._key_of(self._earlier.case.spec, pushes):
            return "files that it pushes or names changed while it ran"
        stored = StoredRun(
            made=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            code=exit.code,
            seconds=exit.seconds,
            printed=self._printed,
            entries=[(entry.path, entry.kind, entry.size) for entry in context.entries],
            files={
                path: (str(number), file.stat().st_mode & 0o777)
                for number, (path, file) in enumerate(files.items())
            },
        )
        with store.writing(key, size) as archive:
            archive.writestr(RECORD, json.dumps(stored.model_dump()))
            for name, stream in zip(STREAMS, streams, strict=True):
                # A stream that stayed silent has no file of its own.
                archive.write(stream.path, name) if stream.size else archive.writestr(name, b"")
            for path, file in files.items():
                archive.write(file, stored.files[path][0])
        return ""


def _holder_of_a_secret(context: CheckContext, files: dict[str, Path]) -> str:
    if not (secrets := masker()):
        return ""
    if any(secrets.spans(os.fsencode(entry.path)) for entry in context.entries):
        return "a file's name"
    if any(holds_secret(each.path, secrets) for each in (context.stdout, context.stderr)):
        return "its log"
    return next((one_line(name) for name in files if holds_secret(files[name], secrets)), "")
