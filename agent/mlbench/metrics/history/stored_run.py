"""The part of results.json that a history needs.

These are plain dictionaries, since a model for each of a million metrics takes too long to make.
"""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from typing_extensions import Required, TypedDict

from mlbench.base import limits
from mlbench.base.spec import Status
from mlbench.base.text import read_bytes
from mlbench.results.run import RunResult
from mlbench.results.store import read_results


class StoredOrigin(TypedDict, total=False):
    metric: str
    figure: str
    name: str
    settings: dict[str, str | int]
    occurrence: int


class StoredMetric(TypedDict, total=False):
    name: Required[str]
    value: Required[float]
    unit: str
    better: Literal["lower", "higher"]
    percentile: float | None
    origin: StoredOrigin | None


class StoredFacts(TypedDict, total=False):
    kind: str
    model: str
    address: str


class StoredCause(TypedDict):
    code: str


class StoredAttempt(TypedDict):
    device: str
    status: Status


class StoredCase(TypedDict, total=False):
    id: Required[str]
    status: Required[Status]
    origin: str
    device: str | None
    flaky: bool
    cause: StoredCause | None
    facts: StoredFacts | None
    attempts: list[StoredAttempt]
    metrics: list[StoredMetric]


class StoredQuarantine(TypedDict):
    device: str


class StoredRun(TypedDict, total=False):
    version: Literal[1]
    name: Required[str]
    status: Required[Status]
    started: str
    duration_s: float
    commit: str
    committed: str
    cancelled: bool
    shard: dict[str, Any] | None
    quarantined: list[StoredQuarantine]
    cases: list[StoredCase]


@cache
def _adapter() -> TypeAdapter[StoredRun]:
    return TypeAdapter(StoredRun)


def read_run(path: Path) -> StoredRun:
    """Raises `InputError`."""
    try:
        return _adapter().validate_json(read_bytes(path, limits.RESULTS_BYTES))
    except ValidationError:  # the full reader knows other encodings, and says what is wrong
        return as_stored(read_results(path))


def as_stored(run: RunResult) -> StoredRun:
    metric = {"__all__": set(StoredMetric.__annotations__)}
    case = dict.fromkeys(StoredCase.__annotations__, True) | {"metrics": metric}
    wanted: Any = dict.fromkeys(StoredRun.__annotations__, True) | {"cases": {"__all__": case}}
    stored: StoredRun = run.model_dump(include=wanted)  # type: ignore[assignment]
    return stored


def for_keeping(run: RunResult) -> str:
    """A results.json without logs, checks and samples' partners: small enough to keep for good."""
    bulky = {"checks", "sections", "log_head", "log_tail", "log_omitted_bytes", "shell", "again"}
    inside = {
        "attempts": {"__all__": {"last_lines"}},
        "metrics": {"__all__": {"change", "steps", "warnings"}},
    }
    left_out: Any = {"invocation": True, "cases": {"__all__": dict.fromkeys(bulky, True) | inside}}
    return run.model_dump_json(exclude=left_out, exclude_defaults=True)
