"""Takes a metric's sample from one process run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path
from typing import Any

from mlbench.base import limits
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.output import Output
from mlbench.base.search.queries import answer
from mlbench.base.search.repeated_keys import noting_repeats
from mlbench.base.text import format_size, read_json, without_terminal_codes
from mlbench.metrics.extract.pattern import matched
from mlbench.metrics.extract.results import of_runtime, share_by_profile
from mlbench.metrics.extract.sample import Reading, missing, picked, unit_of
from mlbench.metrics.log import as_utf8
from mlbench.metrics.numbers import finite, unreadable
from mlbench.metrics.operators.profile import operators_of
from mlbench.metrics.spec import MetricSpec


@dataclass(frozen=True)
class Run:
    """What one process run left."""

    log: Output
    stdout: Output
    folder: Path
    wall_s: float
    monitored: Mapping[str, float] = field(default_factory=dict)
    """The values that its monitors gave, by name."""


def read(name: str, spec: MetricSpec, run: Run) -> list[Reading]:
    """Raises `CaseFault` rather than give nothing, or a figure in doubt."""
    if spec.wall_time:
        return [Reading(name, run.wall_s, "s", spec.better)]
    if key := spec.monitored:
        if key not in run.monitored:
            hint = did_you_mean(key, run.monitored) or "Add one to the stage's `monitors`."
            raise missing(f'no monitor gave the value "{key}".', hint)
        unit = "MiB" if spec.peak_memory else spec.unit or unit_of(name) or unit_of(key)
        return [Reading(name, finite(run.monitored[key]), unit, spec.better)]
    if spec.query:
        return [_queried(name, spec.query, spec, run)]
    if spec.figure == "accelerated_percent" and spec.file:
        operators = operators_of(one_file(spec.file, run.folder), spec.runtime or "", spec.decimal)
        if share := share_by_profile(name, operators):
            return share
    if spec.file:
        with as_utf8(one_file(spec.file, run.folder)) as output:
            return _from_text(name, spec, [output], run)
    # stdout comes first for a runtime, because stderr can land in the middle of its JSON.
    return _from_text(name, spec, [run.stdout, run.log] if spec.runtime else [run.log], run)


def _from_text(name: str, spec: MetricSpec, outputs: Sequence[Output], run: Run) -> list[Reading]:
    if spec.pattern:
        return [picked(name, spec, matched(spec.pattern, spec, outputs[0]))]
    return of_runtime(name, spec, outputs, run.log)


def one_file(pattern: str, folder: Path, key: str = "file") -> Path:
    paths = [path for path in folder.glob(escape(pattern)) if path.is_file()]
    paths = paths or [path for path in folder.glob(pattern) if path.is_file()]
    if len(paths) != 1:
        found = f"{len(paths)} files match" if paths else "the command left no file"
        raise missing(f'{found} "{pattern}".', f'Make "{key}" name one file in the work folder.')
    return paths[0]


def _queried(name: str, query: str, spec: MetricSpec, run: Run) -> Reading:
    try:
        found = answer(query, document(spec.file, run))
    except InputError as error:
        raise unreadable(error.message.replace(f"{run.folder}/", ""), error.remedy) from None
    if found.value is None or found.value == [] or found.of_nothing:
        raise missing(
            f"the query {query} finds nothing in {spec.file or 'stdout'}.",
            "Compare the query with the JSON.",
        )
    items = found.value if isinstance(found.value, list) else [found.value]
    reading = picked(name, spec, (finite(item, spec.decimal) for item in items))
    parts, summed = [*reading.parts, *found.parts], [*reading.summed, *found.summed]
    finite(max([*parts, *summed], key=abs, default=0))
    return replace(reading, parts=parts, summed=summed, doubts=found.doubts)


def document(file: str | None, run: Run) -> Any:
    if file:
        return read_json(one_file(file, run.folder), object_pairs_hook=noting_repeats)
    remedy = 'Print nothing else on stdout, or write the JSON to a file and name that in "file".'
    if run.stdout.size > limits.JSON_BYTES:
        limit = format_size(limits.JSON_BYTES)
        raise unreadable(f"stdout is larger than the limit of {limit} for JSON.", remedy)
    try:
        text = without_terminal_codes("".join(run.stdout.blocks()))
        return json.loads(text, object_pairs_hook=noting_repeats)
    except (ValueError, RecursionError) as error:
        raise unreadable(f"stdout is not JSON: {error}.", remedy) from None
