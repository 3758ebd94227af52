"""What is left of a case when a build of the base, which it needs, has failed."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from mlbench.plan.case import Case
from mlbench.results.folder import CASES


def without_base(case: Case, broken: Collection[str], out: Path, why: str) -> Case | None:
    """`broken` names the folders of those builds. None if the case cannot do without them."""
    gone = [f"{home}/{name}/" for home in (out / CASES, *case.gathered) for name in broken]

    def is_gone(text: str) -> bool:
        return any(folder in f"{text}/" for folder in gone)

    spec = case.spec
    uses = [spec.run, *spec.env.values(), *(os.path.normpath(push.source) for push in spec.push)]
    if case.of_base or (not spec.paired and any(map(is_gone, uses))):
        return None
    kept = [
        index
        for index, (_, check) in enumerate(spec.each_check())
        if not any(map(is_gone, check.host_paths().values()))
    ]
    if not (case.pairs_need_base or any(map(is_gone, uses))) and len(kept) == len(spec.checks):
        return case
    left = {
        "push": [push for push in spec.push if not is_gone(os.path.normpath(push.source))],
        "checks": [spec.checks[index] for index in kept],
    }
    source, written = case.source, case.source.written.get("checks")
    if isinstance(written, list) and len(written) == len(spec.checks):  # each keeps its line
        source = replace(source, written=source.written | {"checks": [written[i] for i in kept]})
    return replace(case, spec=spec.model_copy(update=left), source=source, missing_base=why)
