"""What a line of the model list means for the converter and for `benchmark_train`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlbench.runtimes.mindspore_lite.model_list import Entry

_SUFFIXES = {"weight_quant": "quant", "transfer": "transfer", "expression": "expr"}


@dataclass(frozen=True)
class Conversion:
    """Lines that differ only in how they run share one."""

    model: str
    source: str
    output: str
    """Both are file names without the suffix."""
    unfused: bool = False
    quantize: bool = False
    backbone: str = ""


@dataclass(frozen=True)
class Run:
    name: str
    entry: Entry
    conversion: Conversion
    data: str
    """What the names of its input and output files start with."""
    flags: tuple[str, ...]
    """Only those that the line asks for, since earlier releases refuse them."""


def runs_of(entries: Sequence[Entry]) -> list[Run]:
    """One run for each different line, under a name of its own."""
    distinct: dict[Entry, Entry] = {}
    for entry in entries:
        distinct.setdefault(replace(entry, line=0), entry)
    taken: Counter[str] = Counter()
    runs = []
    for entry in distinct.values():
        words = [_SUFFIXES.get(flag, flag) for flag in entry.flags if flag != "noarm32"]
        name = "_".join([entry.name, *words])
        taken[name] += 1
        conversion = _conversion(entry)
        runs.append(
            Run(
                name=name if taken[name] == 1 else f"{name}~{taken[name]}",
                entry=entry,
                conversion=conversion,
                data=f"{entry.name}_expr" if "expression" in entry.flags else entry.name,
                flags=_flags(entry, conversion),
            )
        )
    return runs


def _conversion(entry: Entry) -> Conversion:
    name, quantize = entry.name, "weight_quant" in entry.flags
    plain = Conversion(name, f"{name}_train", f"{name}_train")
    if "transfer" in entry.flags:
        plain = Conversion(name, f"{name}_head", f"{name}_head", backbone=f"{name}_bb")
    elif "expression" in entry.flags:
        plain = Conversion(name, f"{name}_expr_fwd", f"{name}_expr", unfused=True)
    return replace(plain, output=f"{plain.output}_quant", quantize=True) if quantize else plain


def _flags(entry: Entry, conversion: Conversion) -> tuple[str, ...]:
    values = {
        "bbModelFile": conversion.backbone and f"{conversion.backbone}.ms",
        "enableFp16": "fp16" in entry.flags and "true",
        "virtualBatch": "vb" in entry.flags and "true",
        "unifiedApi": "expression" in entry.flags and "true",
        "lossName": entry.loss_name,
        "inputShapes": entry.input_shapes,
    }
    return tuple(f"--{flag}={value}" for flag, value in values.items() if value)
