"""The `ascend` check: the folder that MindSpore's profiler leaves after a run on an Ascend card."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from mlbench.base.errors import InputError
from mlbench.base.globs import WorkPath, matching
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.checks.listing import found_instead
from mlbench.results.check import CheckResult, operator_bars
from mlbench.runtimes.mindspore.profiles.ascend import Timeline, read_timelines
from mlbench.runtimes.mindspore.profiles.reading import ProfileFile


@dataclass(frozen=True)
class _Wanted:
    glob: str
    count: int = 1
    or_more: bool = False


_RAW = "profiler*/*PROF*/device_*/data"
_CLASSIC = {
    "graph": [
        _Wanted(f"{_RAW}/Framework.task_desc_info*", 2),
        _Wanted(f"{_RAW}/Framework.tensor_data_info*", 2),
    ],
    "pynative": [_Wanted("profiler*/output_timeline_data_*.txt")],
    "dynamic-shape": [_Wanted("profiler*/dynamic_shape_*.json")],
}
_CLASSIC_L2_CACHE = _Wanted(f"{_RAW}/l2_cache.data*", 2, or_more=True)

# A run on a CPU writes this folder and its trace too. Only the kernels prove that a card ran.
_OUTPUT = "*_ascend_ms/ASCEND_PROFILER_OUTPUT"
_KERNELS = "kernel_details.csv"
_CURRENT = [_Wanted(_KERNELS), _Wanted("trace_view.json")]
_CURRENT_L2_CACHE = _Wanted("l2_cache.csv")

_PARSED = [
    *(f"{folder}/*.{end}" for folder in ("profiler*", _OUTPUT) for end in ("txt", "csv", "json")),
    "profiler*/*PROF*/device_*/timeline/*.json",
    "*_ascend_ms/*.json",
]
_CPU_SIGNS = ("profiler*/cpu_op_type_info_*.csv", "*_ascend_ms/FRAMEWORK/cpu_op_type_info_*.csv")


class AscendCheck(Check):
    """Checks that a profile has the files of its mode, in either layout, and that they parse."""

    dir: WorkPath = "."
    """The profiler's output path: it holds `profiler*/` or `*_ascend_ms/`."""
    mode: Literal["graph", "pynative", "dynamic-shape"] = "graph"
    """What was profiled."""
    l2_cache: bool = False
    """Also require the L2 cache data."""

    def reads(self) -> list[str]:
        return [_below(self.dir, glob) for glob in _PARSED]

    def run(self, context: CheckContext) -> CheckResult:
        files = [entry.path for entry in context.entries if entry.kind == "file"]
        outputs = matching(_below(self.dir, _OUTPUT), sorted({*map(posixpath.dirname, files)}))
        found = {wanted: matching(wanted.glob, files) for wanted in self._wanted(outputs)}
        if faults := list(_miscounts(found)):
            details = [*faults[1:], *found_instead(self.dir, context.entries)]
            return failed(faults[0] + self._cpu_hint(files), details)
        names = sorted({name for glob in self.reads() for name in matching(glob, files)})
        try:
            timelines = read_timelines(ProfileFile(context.folder, name) for name in names)
        except InputError as error:
            return failed(str(error))
        required = {name for matches in found.values() for name in matches}
        fault = next(self._without_operators(timelines, required), None)
        filled = {entry.path for entry in context.entries if entry.size}
        empty = [wanted.glob for wanted, matches in found.items() if filled.isdisjoint(matches)]
        best = next((timeline for timeline in timelines if timeline.runs), None)
        message = (
            f"a whole {self.mode} profile in the {'current' if outputs else 'classic'} layout; "
            f"{plural(len(names), 'file')} parsed"
        )
        if best:
            message += f"; {plural(best.operators, 'operator')} took {best.total_ms:,.3f} ms"
        return CheckResult(
            status="failed" if fault else "passed",
            message=one_line(fault or message, 500),
            warnings=[f"every file of {one_line(glob)} is empty." for glob in empty],
            sections=operator_bars(best.slowest if best else []),
            slowest_operators=best.slowest if best else [],
        )

    def _wanted(self, outputs: list[str]) -> list[_Wanted]:
        """With globs from the work folder. `outputs` are the folders in the current layout."""
        if outputs:
            wanted = _CURRENT + [_CURRENT_L2_CACHE] * self.l2_cache
        else:
            wanted = _CLASSIC[self.mode] + [_CLASSIC_L2_CACHE] * self.l2_cache
        folders = outputs or [self.dir]
        return [replace(w, glob=_below(folder, w.glob)) for folder in folders for w in wanted]

    def _cpu_hint(self, files: list[str]) -> str:
        on_cpu = any(matching(_below(self.dir, sign), files) for sign in _CPU_SIGNS)
        on_card = matching(_below(self.dir, "*/*PROF*/device_*/**"), files)
        return "; this profile is of a run on a CPU" if on_cpu and not on_card else ""

    def _without_operators(self, timelines: list[Timeline], required: set[str]) -> Iterator[str]:
        """A file that the mode asks for proves nothing if no operator is in it."""
        for timeline in timelines:
            if timeline.file not in required:
                continue
            only_static = timeline.file.endswith(_KERNELS) and not timeline.dynamic
            if not timeline.runs:
                yield f"{timeline.file} holds no operator"
            elif not timeline.total_ms:
                yield f"{timeline.file} holds no operator that took any time"
            elif self.mode == "dynamic-shape" and only_static:
                yield f'{timeline.file} holds no kernel whose "OP State" is dynamic'


def _miscounts(found: dict[_Wanted, list[str]]) -> Iterator[str]:
    for wanted, names in found.items():
        if len(names) < wanted.count or (len(names) > wanted.count and not wanted.or_more):
            bound = "at least" if wanted.or_more else "exactly"
            yield f"expected {bound} {wanted.count} of {one_line(wanted.glob)}, found {len(names)}"


def _below(folder: str, glob: str) -> str:
    return posixpath.normpath(f"{folder}/{glob}")
