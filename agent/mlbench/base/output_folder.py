"""Tells what a run writes into its output folder from the user's own files."""

import os
from pathlib import Path

INDEX = ".mlbench"
"""Names the case folders that are ours. A live run keeps it locked."""
JOURNAL = "journal.jsonl"
CASES = "cases"
NEEDS = ".needs"
RESERVE = ".reserve"
BASELINE = ".baseline"
RETIRED = "results.json.old"
WORK = (INDEX, JOURNAL, CASES, NEEDS, RESERVE, BASELINE, RETIRED)


def without_live_work(names: list[str]) -> list[str]:
    """The names in a folder, less the files that a run is still writing there."""
    live = INDEX in names and JOURNAL in names
    return [name for name in names if name not in WORK] if live else names


def is_stray_match(base: Path, name: str, pattern: str) -> bool:
    """Whether a wildcard led from `base` into the work of a run, which the glob does not name."""
    parts = name.split("/")
    return any(
        part in WORK
        and part not in pattern.split("/")
        and os.path.isfile(base.joinpath(*parts[:depth], INDEX))
        for depth, part in enumerate(parts)
    )
