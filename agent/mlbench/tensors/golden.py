"""Makes golden files from a run's output: all of them or none, and only if they then pass."""

import os
import shutil
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mlbench.base.errors import InputError, reraise_runner_fault
from mlbench.base.text import one_line, plural
from mlbench.tensors.compare.operands import open_pair
from mlbench.tensors.compare.scan import CHUNK
from mlbench.tensors.pairing.partners import Pairing, pair
from mlbench.tensors.rules import Rule, Settings
from mlbench.tensors.sides import Side, list_side, stem
from mlbench.tensors.tensor import BadTensor, Tensor
from mlbench.tensors.verdict import engine

LISTED_CHANGES = 200

_lock = threading.Lock()
_settled: set[Path] = set()
"""Golden files that a case of this run wrote or agreed with. No later case may change them."""


@dataclass(frozen=True)
class Update:
    changes: list[str] = field(default_factory=list)
    count: int = 0
    refusal: str = ""

    def headline(self, label: str) -> str:
        return f"updated {plural(self.count, 'file')} of {label}"


@dataclass
class _Plan:
    """By file name, from the folder of golden files."""

    write: dict[str, tuple[Tensor | None, Tensor]] = field(default_factory=dict)
    """The golden tensor that is replaced, and the actual one."""
    remove: set[str] = field(default_factory=set)
    keep: set[str] = field(default_factory=set)


class _Refusal(Exception):
    pass


def is_settled(expected: Path) -> bool:
    with _lock:
        return any(path.is_relative_to(expected) for path in _settled)


def forget_settled() -> None:
    """For the start of a run, since one process may carry out several."""
    with _lock:
        _settled.clear()


def update(expected: Path, actual: Path, settings: Settings) -> Update:
    """Golden files that still pass stay as they are, so noise makes no diff."""
    with _lock:
        try:
            return _update(expected.resolve(), actual, settings._replace(stop_on_error=False))
        except (_Refusal, InputError) as refusal:
            return Update(refusal=f"not updated: {refusal}")
        except OSError as error:
            reraise_runner_fault(error)
            raise InputError(
                f"cannot update {expected}: {error.strerror or error}.", "Check rights and space."
            ) from None


def _update(expected: Path, actual: Path, settings: Settings) -> Update:
    if settings.by_value:
        raise _Refusal("tensors that are paired by value come from another runtime.")
    output = list_side(actual, "actual", settings)
    is_folder = expected.is_dir() if expected.exists() else output.is_folder
    if is_folder != output.is_folder:
        raise _Refusal("one of `expected` and `actual` is a folder, and the other is a file.")
    golden = list_side(expected, "expected", settings) if expected.exists() else Side("", is_folder)
    pairing = pair(golden, output, settings)
    _check_output([*filter(None, pairing.partners.values()), *pairing.extra])
    plan = _plan(pairing, _passing(expected, actual, golden, settings), settings)
    folder = expected if is_folder else expected.parent
    if not is_folder and plan.write:
        first = next(iter(plan.write.values()))
        plan = _Plan(write={expected.name: first})
    targets = {folder / file for file in (*plan.write, *plan.remove)}
    if targets and (shared := sorted({expected, *targets} & _settled)):
        raise _Refusal(
            f"an earlier case has settled {shared[-1].name}, and this output differs. "
            "Give each case its own `expected`, or widen the tolerance."
        )
    changes = _apply(plan, folder, None if is_folder else expected.name, actual, settings)
    _settled.update(folder / file for file in (*plan.write, *plan.keep))
    if not (settings.only or settings.ignore or settings.only_common):
        _settled.add(expected)  # a file added later would be missing from this case's output
    more = len(changes) - LISTED_CHANGES
    return Update(changes[:LISTED_CHANGES] + [f"and {more:,} more"] * (more > 0), len(changes))


def _check_output(tensors: list[Tensor]) -> None:
    for tensor in tensors:
        if tensor.error:
            raise _Refusal(f"cannot read {tensor.file}: {tensor.error.cause}")
    if not any(tensor.stored_bytes for tensor in tensors):
        raise _Refusal("the output holds no values.")


def _passing(expected: Path, actual: Path, golden: Side, settings: Settings) -> set[str]:
    """The golden files in which every tensor passes."""
    if not golden.tensors:
        return set()
    for tensor in golden.tensors:
        if tensor.error and not settings.ignores(tensor):
            raise _Refusal(f"{tensor.error} To replace it, delete it first.")
    findings = engine.run(expected, actual, settings, blame_actual=True, diagnose=False).tensors
    stale = ("failed",) if settings.only_common else ("failed", "missing")
    files = {tensor.file for tensor in golden.tensors}
    return files - {finding.file for finding in findings if finding.status in stale}


def _plan(pairing: Pairing, passing: set[str], settings: Settings) -> _Plan:
    plan = _Plan()
    extra_files = {tensor.file for tensor in pairing.extra}
    moved = any(new and stem(new.file) != stem(old.file) for old, new in pairing.partners.items())
    # Where ids changed, a new file could take the name of one that is kept, so none is kept.
    renumber = pairing.by_name and moved and (extra_files or {*_files(pairing.partners)} - passing)
    for old, new in pairing.partners.items():
        if old.file in passing and not renumber and not (new and new.file in extra_files):
            plan.keep.add(old.file)
            continue
        plan.remove.add(old.file)
        if new:
            converted = not renumber and _needs_converting(old, new, settings.rule_for(old))
            chosen = not {old.name, old.file}.isdisjoint(settings.pairs)
            if chosen and (old.member or new.member) and not converted:
                raise _Refusal(f"`pairs` renames a member of {old.file}. Write that file yourself.")
            file = old.file if converted or chosen else new.file
            plan.write[file] = (old if converted else None, new)
    for new in pairing.extra:
        converted = _needs_converting(new, new, settings.rule_for(new))
        plan.write[new.file] = (new if converted else None, new)
    plan.remove -= plan.write.keys()
    return plan


def _files(tensors: Iterable[Tensor]) -> Iterable[str]:
    return (tensor.file for tensor in tensors)


def _needs_converting(old: Tensor, new: Tensor, rule: Rule) -> bool:
    """A golden .npy stays one, and keeps its layout."""
    reread = rule.names_any(("actual_layout", "scale", "actual_scale"))
    return old.file.endswith(".npy") and (reread or not new.file.endswith(".npy"))


def _apply(
    plan: _Plan, folder: Path, lone_file: str | None, actual: Path, settings: Settings
) -> list[str]:
    if not plan.write and not plan.remove:
        return []
    for file in (*plan.write, *plan.remove):
        if not (folder / file).parent.resolve().is_relative_to(folder) or (folder / file).is_dir():
            raise _Refusal(f"{file} is a folder, or lies behind a link that leads elsewhere.")
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    with TemporaryDirectory(prefix=".mlbench-update-", dir=nearest) as temporary:
        draft = Path(temporary)
        for file, (old, new) in plan.write.items():
            _draft(draft / file, old, new, settings)
        _verify(draft / lone_file if lone_file else draft, actual, settings)
        changes = [
            f"{'changed' if (folder / file).exists() else 'added'} {one_line(file)}"
            for file in plan.write
        ]
        for file in plan.write:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            os.replace(draft / file, folder / file)
    for file in sorted(plan.remove):
        (folder / file).unlink()
        changes.append(f"removed {one_line(file)}")
    return changes


def _draft(path: Path, old: Tensor | None, new: Tensor, settings: Settings) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if old is None:
        if stem(path.name) != path.name and path.suffix != Path(new.file).suffix:
            raise _Refusal(f"{new.file} is of another format than {path.name}. Use one suffix.")
        shutil.copyfile(new.path, path)
        return
    with ExitStack() as resources, path.open("wb") as stream:
        before, after = open_pair(old, new, settings.rule_for(old), resources)
        quantized = before.scale is not None  # then the golden side holds the stored integers
        if quantized:
            plain = settings.rule_for(old)._replace(
                scale=None, actual_scale=None, zero_point=None, actual_zero_point=None
            )
            after = open_pair(old, new, plain, resources)[1]
        dtype = after.values.dtype
        if dtype.isbuiltin != 1 or (after.scale and not quantized):
            dtype = np.dtype(np.float32)
        header = {"descr": dtype.str, "fortran_order": False, "shape": after.shape}
        np.lib.format.write_array_header_1_0(stream, header)
        for start in range(0, after.size, CHUNK):
            values = after.values.read(start, min(CHUNK, after.size - start))
            stream.write(values.astype(dtype).tobytes())


def _verify(draft: Path, actual: Path, settings: Settings) -> None:
    """A NaN, or raw values of unknown type, would make golden files that can never pass."""
    drafted = list_side(draft, "expected", settings).tensors
    if not drafted:
        return
    names = {key for tensor in drafted for key in (tensor.name, tensor.file)}
    pairs = {left: right for left, right in settings.pairs.items() if left in names}
    partial = settings._replace(strict=False, pairs=pairs)
    try:
        outcome = engine.run(draft, actual, partial, blame_actual=True, diagnose=False)
    except BadTensor as error:  # its path is that of the draft
        raise _Refusal(f"{os.path.basename(error.path)}: {error.cause}") from None
    if outcome.status != "passed":
        reason = next((one.message for one in outcome.tensors if one.status == "failed"), "")
        said = outcome.message if reason in outcome.message else f"{outcome.message}. {reason}"
        raise _Refusal(f"the output would fail against itself: {said}")
