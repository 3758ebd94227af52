"""The `output/` of `MNNV2Basic.out`. Its order is in `.order`, and its shapes only in the log."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import NamedTuple

from mlbench.base import limits
from mlbench.base.output import Output
from mlbench.tensors.tensor import BadTensor, Shape, Tensor, shape_text

_ORDER, _LAYERS = ".order", "output"
_LOG_SUFFIXES = (".txt", ".log", ".out", "")
_LOG_START = "Save AllTensors to output/"
_SAVED = re.compile(
    r"Dimensions: (?P<rank>\d{1,2}), (?:W,H,C,B: )?(?P<sizes>(?:\d{1,18}(?: X \d{1,18}){0,31})?), "
    r"OP name (?P<name>.*) : (?P<slot>\d+)$"
)


class _Layer(NamedTuple):
    name: str
    sizes: Shape
    """Four are width, height, channels and batch, in whichever layout the values are."""


def describe(folder: str, tensors: list[Tensor]) -> list[Tensor]:
    """`folder` is where the tool ran, or its `output/`."""
    is_inner = not os.path.isfile(os.path.join(folder, _ORDER))
    home = Path(os.path.realpath(folder)).parent if is_inner else Path(folder)
    if is_inner and os.path.basename(os.path.realpath(folder)) != _LAYERS:
        return tensors
    prefix = "" if is_inner else f"{_LAYERS}/"
    written = [line.partition(f"{_LAYERS}/")[2] for line in _lines(home / _ORDER)]
    places = {prefix + file: place for place, file in enumerate(written) if file}
    if not places:
        return tensors
    logs = list(_logs(home))
    layers = {prefix + file: layer for file, layer in _layers(logs[0])} if len(logs) == 1 else {}
    left_out = {log.name for log in logs if not is_inner}
    left_out |= {file for file, layer in layers.items() if not prod(layer.sizes)}
    by_file = {tensor.file: tensor for tensor in tensors if tensor.file not in left_out}
    for file in layers.keys() - by_file.keys() - left_out:
        cause = "the log says that it was saved, and it is not there."
        error = BadTensor(os.path.join(folder, file), cause, "Copy all of output/, from one run.")
        by_file[file] = Tensor(error.path, file=file, error=error)
    widths = {file: _row_length(by_file[file]) for file in layers if file in by_file}
    usually_last = _mostly_channels_last(layers, widths)
    taken = {layer.name for layer in layers.values()}
    described = [
        _described(tensor, layers[file], widths[file], usually_last)
        if file in layers
        else _apart_from(tensor, taken)
        for file, tensor in by_file.items()
    ]
    return sorted(described, key=lambda one: places.get(one.file, len(written)))


def _lines(path: Path) -> Iterator[str]:
    return Output(path).lines() if path.is_file() and not path.is_symlink() else iter(())


def _logs(home: Path) -> Iterator[Path]:
    """Users save it under any name."""
    for path in sorted(home.iterdir()):
        is_plain = path.suffix in _LOG_SUFFIXES and path.is_file() and not path.is_symlink()
        head = Output(path).head(64 * limits.KIB) if is_plain else ""
        if not head.startswith("\x7fELF") and _LOG_START in head.replace("\0", ""):
            yield path


def _layers(log: Path) -> Iterator[tuple[str, _Layer]]:
    """Of two operators whose files have one name, the later overwrote the earlier."""
    for found in filter(None, (_SAVED.search(line.rstrip()) for line in _lines(log))):
        name, slot = found["name"], found["slot"]
        sizes = tuple(map(int, found["sizes"].replace("X", "").split()))
        layer = _Layer(name if slot == "0" else f"{name}:{slot}", sizes)
        yield f"{name.replace('/', '_')}_{slot}", layer


def _row_length(tensor: Tensor) -> int:
    """A line of the file is the last axis."""
    if tensor.error:
        return 0
    return len(next(_lines(Path(tensor.path)), "").split())


def _mostly_channels_last(layers: dict[str, _Layer], widths: dict[str, int]) -> bool:
    sizes = ((layers[file].sizes, width) for file, width in widths.items())
    votes = Counter(width == one[2] for one, width in sizes if len(one) == 4 and one[0] != one[2])
    return votes[True] > votes[False]


def _described(tensor: Tensor, layer: _Layer, row: int, usually_last: bool) -> Tensor:
    shape = layer.sizes
    if len(shape) == 4:
        width, height, channels, batch = shape
        is_last = usually_last if width == channels else row == channels
        shape = (batch, height, width, channels) if is_last else (batch, channels, height, width)
    named = replace(tensor, name=layer.name)
    if tensor.error or tensor.shape is None:
        return named
    if prod(tensor.shape) != prod(shape):
        cause = f"it holds {prod(tensor.shape):,} numbers, and the log says {shape_text(shape)}."
        error = BadTensor(tensor.path, cause, "Check that it was written to its end.")
        return replace(named, error=error)
    return replace(named, shape=shape, readings=())


def _apart_from(tensor: Tensor, taken: set[str]) -> Tensor:
    """`NAME.txt` repeats an output of the model, whose operator often has that name too."""
    is_taken = tensor.name.removeprefix(f"{_LAYERS}/") in taken
    return replace(tensor, name=tensor.file) if is_taken else tensor
