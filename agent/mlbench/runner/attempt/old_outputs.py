"""Notices a check or a metric that read only what came with a pushed folder or a checkout."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from mlbench.base.text import one_line
from mlbench.checks.check import Check, CheckContext
from mlbench.devices.protocol import Push
from mlbench.runner.attempt.fetch import named_by
from mlbench.runner.verdict.evidence import Checked


def with_doubt(
    checked: Checked, check: Check, context: CheckContext, folders: Sequence[Push]
) -> Checked:
    if checked.result.status != "passed" or not (found := doubts(check.reads(), context, folders)):
        return checked
    result = checked.result.model_copy(update={"warnings": [*checked.result.warnings, *found]})
    return replace(checked, result=result)


def doubts(reads: list[str], context: CheckContext, folders: Sequence[Push]) -> list[str]:
    """Only a warning, since the command may have written the very same bytes again."""
    if not folders:
        return []
    read = [each.path for each in named_by(reads, context.entries) if each.kind == "file"]
    if not read or not all(any(_brought(f, path, context) for f in folders) for path in read):
        return []
    return [
        f"{one_line(read[0], 120)} was there before the command ran, and is unchanged. "
        "If it is an old output, remove it from what is pushed or checked out."
    ]


def _brought(folder: Push, path: str, context: CheckContext) -> bool:
    with suppress(ValueError, OSError):
        source = folder.source / PurePosixPath(path).relative_to(folder.to)
        return filecmp.cmp(source, context.folder / path, shallow=False)
    return False
