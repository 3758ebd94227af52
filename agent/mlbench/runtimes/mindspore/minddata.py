"""The `minddata` check: the profile of a MindSpore data pipeline."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from pydantic import Field, model_validator

from mlbench.base.errors import InputError
from mlbench.base.globs import WorkPath, covered, matching
from mlbench.base.spec import OneOrMore
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.checks.listing import found_instead
from mlbench.results.check import CheckResult, pipeline_diagram
from mlbench.runtimes.mindspore.profiles.bottleneck import draw
from mlbench.runtimes.mindspore.profiles.minddata import (
    Cpu,
    Iteration,
    Pipeline,
    read_iteration,
    read_pipeline,
)
from mlbench.runtimes.mindspore.profiles.reading import ProfileFile

_FILES = (
    "pipeline_profiling_{}.json",
    "minddata_cpu_utilization_{}.json",
    "dataset_iterator_profiling_{}.txt",
)
_ANY_FILE = re.compile("|".join(re.escape(name).replace(r"\{\}", r"(\d+)") for name in _FILES))


class MindDataCheck(Check):
    """Checks the three files that MindData's profiling manager saves."""

    dir: WorkPath = "."
    """The folder in which the profile was saved."""
    rank: int | None = Field(default=None, ge=0)
    """The number in the files' names. The default is every rank that is found."""
    ops: OneOrMore[str] | None = None
    """Exactly these operator types, in any order. A type that occurs twice is listed twice."""
    op_count: int | None = Field(default=None, ge=1)
    """The number of operators."""
    batches: int | None = Field(default=None, ge=1)
    """The number of batches consumed, over all epochs."""
    sampling_interval_ms: int | None = Field(default=None, ge=1)
    """The interval at which the profiler sampled."""
    absent: bool = False
    """The pipeline never ran, so there must be no profile."""

    @model_validator(mode="after")
    def _absent_stands_alone(self) -> "MindDataCheck":
        wanted = (self.ops, self.op_count, self.batches, self.sampling_interval_ms)
        if self.absent and any(value is not None for value in wanted):
            raise ValueError("`absent` expects no profile, so it goes only with `dir` and `rank`.")
        return self

    def reads(self) -> list[str]:
        rank = "*" if self.rank is None else self.rank
        return [] if self.absent else [self._path(name.format(rank)) for name in _FILES]

    def _path(self, name: str) -> str:
        return posixpath.normpath(f"{self.dir}/{name}")

    def run(self, context: CheckContext) -> CheckResult:
        files = [entry.path for entry in context.entries if entry.kind == "file"]
        if self.absent:
            return self._check_absent(files, context)
        profiles = self._profiles(matching(self._path("*"), files))
        if not profiles:
            of_rank = "" if self.rank is None else f" of rank {self.rank}"
            return failed(
                f"no MindData profile{of_rank} in {self.dir}; a pipeline that is never iterated "
                "writes none",
                found_instead(self.dir, context.entries),
            )
        results = [self._check_rank(folder, rank, context) for folder, rank in profiles]
        result = next((result for result in results if result.status != "passed"), results[0])
        if result.status == "passed" and len(results) > 1:
            others = plural(len(results) - 1, "other profile")
            return result.model_copy(update={"message": f"{result.message}; {others} passed too"})
        return result

    def _profiles(self, files: list[str]) -> list[tuple[str, str]]:
        """The folder and rank of each profile of which any file is there."""
        found = set()
        for path in files:
            folder, name = posixpath.split(path)
            if match := _ANY_FILE.fullmatch(name):
                found.add((folder, "".join(match.groups(""))))
        return sorted(item for item in found if self.rank is None or item[1] == str(self.rank))

    def _check_absent(self, files: list[str], context: CheckContext) -> CheckResult:
        if profiles := self._profiles(covered(self.dir, files)):
            return failed(
                f"{self.dir} should hold no MindData profile, but has one of rank {profiles[0][1]}",
                found_instead(self.dir, context.entries),
            )
        exists = self.dir == "." or matching(self.dir, [entry.path for entry in context.entries])
        return CheckResult(
            status="passed",
            message=f"no MindData profile in {self.dir}, as expected",
            warnings=[] if exists else [f"{self.dir} does not exist. Check its name."],
        )

    def _check_rank(self, folder: str, rank: str, context: CheckContext) -> CheckResult:
        names = [posixpath.join(folder, name.format(rank)) for name in _FILES]
        if missing := [name for name in names if not (context.folder / name).is_file()]:
            return failed(
                f"the profile of rank {rank} lacks {one_line(' and '.join(missing))}",
                found_instead(self.dir, context.entries),
            )
        pipeline_file, cpu_file, iterator_file = (ProfileFile(context.folder, n) for n in names)
        try:
            pipeline = read_pipeline(pipeline_file)
            cpu = cpu_file.model(Cpu)
            iteration = read_iteration(iterator_file)
        except InputError as error:
            return failed(str(error))
        faults = [one_line(fault, 500) for fault in self._faults(pipeline, cpu, iteration)]
        operators, note = draw(pipeline, cpu, iteration)
        summary = (
            f"{plural(len(operators), 'operator')}, {iteration.batches:,} "
            f"batch{'' if iteration.batches == 1 else 'es'}, "
            f"sampled every {pipeline.sampling_interval} ms"
        )
        return CheckResult(
            status="failed" if faults else "passed",
            message=f"rank {rank}: {faults[0] if faults else summary}",
            details=faults[1:],
            sections=pipeline_diagram(operators, note),
            pipeline=operators,
            pipeline_note=note,
        )

    def _faults(self, pipeline: Pipeline, cpu: Cpu, iteration: Iteration) -> Iterator[str]:
        types = [operator.op_type for operator in pipeline.from_root()][::-1]
        if self.ops is not None and Counter(types) != Counter(self.ops):
            differences = [
                f"{verb} {', '.join(names.elements())}"
                for verb, names in (
                    ("lacks", Counter(self.ops) - Counter(types)),
                    ("has an extra", Counter(types) - Counter(self.ops)),
                )
                if names
            ]
            yield f"the pipeline {' and '.join(differences)}; it holds {', '.join(types)}"
        if self.op_count not in (None, len(types)):
            yield f"expected {self.op_count} operators, found {len(types)}: {', '.join(types)}"
        if self.batches not in (None, iteration.batches):
            yield f"expected {self.batches:,} batches, found {iteration.batches:,}"
        if self.sampling_interval_ms not in (None, pipeline.sampling_interval):
            yield (
                f"expected a sampling interval of {self.sampling_interval_ms} ms, "
                f"found {pipeline.sampling_interval} ms"
            )
        if cpu.sampling_interval != pipeline.sampling_interval:
            yield (
                f"the CPU file has a sampling interval of {cpu.sampling_interval} ms, "
                f"and the pipeline file one of {pipeline.sampling_interval} ms"
            )
        cpu_ids, ids = (sorted(o.op_id for o in part.op_info) for part in (cpu, pipeline))
        if cpu_ids != ids:
            yield (
                f"the CPU file has {plural(len(cpu_ids), 'operator')} {cpu_ids}, "
                f"but the pipeline has {len(ids)} {ids}"
            )
