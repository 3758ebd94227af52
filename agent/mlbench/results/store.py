"""Reads and writes results.json, and the journal that stands in for it while a run goes on."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.files import replacing, reserve_space
from mlbench.base.masking import Masker
from mlbench.base.output_folder import JOURNAL as JOURNAL
from mlbench.base.secrets import masker
from mlbench.base.spec import Record
from mlbench.base.text import one_line, read_bytes, read_json
from mlbench.results.run import CaseResult, RunResult, whole_status, worst
from mlbench.results.secrets import masked_record

RESULTS = "results.json"


def _as_json(record: Record, secrets: Masker, **options: Any) -> str:
    record = masked_record(record, secrets)
    try:
        return record.model_dump_json(**options)
    except ValueError:  # a file name that is not UTF-8 left a lone surrogate
        return json.dumps(_spelled_out(record.model_dump(**options)), ensure_ascii=False)


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {_spelled_out(key): _spelled_out(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_spelled_out(item) for item in value]
    if isinstance(value, float) and value - value != 0:
        return json.dumps(value)  # "NaN" and "Infinity" as text, as pydantic writes them
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _pieces(result: RunResult) -> Iterator[str]:
    """A case at a time, and a line each, so that memory stays small and diffs stay readable."""
    secrets, head = masker(), result.model_copy(update={"cases": []})
    yield _as_json(head, secrets, exclude={"cases"}).removesuffix("}") + ',"cases":['
    for position, case in enumerate(result.cases):
        yield ("," if position else "") + "\n" + _as_json(case, secrets)
    yield "\n]}\n"


def write_results(result: RunResult, folder: Path, name: str = RESULTS) -> None:
    with replacing(folder / name) as file:
        file.writelines(_pieces(result))


def read_results(source: str | os.PathLike[str]) -> RunResult:
    """From the file, or from an output folder, also that of a run which was killed."""
    path = Path(source)
    folder = path if path.is_dir() else path.parent
    file = folder / RESULTS if path.is_dir() else path
    if file.name == RESULTS and not file.exists() and (folder / JOURNAL).exists():
        return _replay(folder / JOURNAL)
    return parse_results(read_json(file, limits.RESULTS_BYTES), str(file))


def parse_results(data: Any, name: str) -> RunResult:
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > 1:
        raise InputError(f"{name} has version {version} of the format.", "Upgrade mlbench.")
    try:
        result = RunResult.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top"
        raise InputError(
            f"{name} is not a result of mlbench: at {one_line(where, 80)}: {first['msg']}.",
            f"Give the {RESULTS} that `mlbench run` wrote.",
        ) from None
    statuses = [case.status for case in result.cases]
    if result.exit_code:  # a run can be redder than its cases, but never greener
        statuses.append(result.status)
    return result.model_copy(update={"status": worst(statuses)})


class Journal:
    """Its first line is the run with every case unfinished; each later line replaces a case."""

    def __init__(self, folder: Path, unfinished: RunResult, room: int) -> None:
        self._path, self._secrets = folder / JOURNAL, masker()
        self._file = self._path.open("wb", buffering=0)
        with suppress(OSError):
            reserve_space(self._file.fileno(), room)
        self._write(_as_json(unfinished, self._secrets, exclude_defaults=True))

    def add(self, case: CaseResult) -> None:
        with suppress(OSError):  # it is still in memory, and results.json has room set aside
            self._write(_as_json(case, self._secrets, exclude_defaults=True))

    def _write(self, line: str) -> None:
        data = memoryview(f"{line}\n".encode())
        while data:
            data = data[os.write(self._file.fileno(), data) :]

    def discard(self) -> None:
        self._file.close()
        self._path.unlink(missing_ok=True)


def _replay(path: Path) -> RunResult:
    head, *lines = read_bytes(path, limits.RESULTS_BYTES).rstrip(b"\0").split(b"\n")
    try:
        run = RunResult.model_validate_json(head)
    except ValidationError:
        raise InputError(f"{path} is damaged at its first line.", "Run again.") from None
    cases = {case.id: case for case in run.cases}
    for line in lines:
        with suppress(ValidationError):  # the last line may be cut short
            case = CaseResult.model_validate_json(line)
            cases[case.id] = case
    status = whole_status(list(cases.values()))
    return run.model_copy(update={"cases": list(cases.values()), "status": status})
