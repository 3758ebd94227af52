"""Keeps secrets out of results, and files that hold one out of the artifact."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from mlbench.base import limits
from mlbench.base.masking import Masker
from mlbench.results.run import RunResult

R = TypeVar("R", bound=BaseModel)

WITHHELD = ".withheld"
"""In a case's folder: the marks of the files that hold a secret, as even a name can."""
INTERMEDIATE = ".intermediate"
"""In a case's folder: the marks of the pulled files that its stage keeps out of the artifact."""
_MASKED_AS_WRITTEN = re.compile(r"(log(\.attempt\d+)?|stdout|stderr)\.txt")
# Our own words, which a careless secret such as "passed" must not break.
_OURS = ("status", "blame", "code", "better", "verdict", "against", "since", "dir", "kind")


def masked_record(record: R, masker: Masker) -> R:
    """Only text is masked, so numbers and the JSON around them stay valid."""
    with suppress(ValueError):  # a lone surrogate
        if not masker or not masker.notices(record.model_dump_json()):
            return record
    masked: R = masked_data(record, masker)
    return masked


def masked_results(result: RunResult, masker: Masker) -> RunResult:
    """A case at a time, since few hold a secret."""
    cases = [masked_record(case, masker) for case in result.cases]
    head = masked_record(result.model_copy(update={"cases": []}), masker)
    return head.model_copy(update={"cases": cases})


def masked_data(value: Any, masker: Masker) -> Any:
    if isinstance(value, BaseModel):
        fields = {name: masked_data(item, masker) for name, item in value if name not in _OURS}
        return value.model_copy(update=fields)
    if isinstance(value, dict):
        return {masked_data(key, masker): masked_data(item, masker) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(masked_data(item, masker) for item in value)
    return masker.text(value) if isinstance(value, str) else value


def is_log(name: str) -> bool:
    return _MASKED_AS_WRITTEN.fullmatch(name) is not None


def mark_of(name: str) -> str:
    """`name` is a path from the case's folder."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()


def withhold(case_folder: Path, masker: Masker) -> list[str]:
    """Marks the files that hold a secret, and returns their names."""
    names = list(_holding_secrets(case_folder, masker)) if masker else []
    if names:
        (case_folder / WITHHELD).write_text("\n".join(map(mark_of, names)), encoding="ascii")
    return names


def _holding_secrets(folder: Path, masker: Masker) -> Iterator[str]:
    for path in sorted(folder.rglob("*")):
        name = str(path.relative_to(folder))
        if not is_log(name) and (masker.spans(os.fsencode(name)) or holds_secret(path, masker)):
            yield name


def holds_secret(path: Path, masker: Masker) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False  # no artifact takes these
    with path.open("rb") as file:
        before = b""
        while block := file.read(limits.MIB):
            if masker.spans(before + block):
                return True
            before = block[-masker.reach :]
    return False
