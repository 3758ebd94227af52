"""Layouts that keep a block of channels together at each position, and pad the last block."""

import re
from math import prod
from typing import Annotated

from pydantic import AfterValidator

from mlbench.tensors.tensor import Array, Shape

# NC4HW4, NCHW4, NCHW44 and nChw4c are one layout. ncnn has no batch.
_PACKED = re.compile(r"(?P<batch>N?)C(?:(\d{1,2})D?H?W\2|D?H?W(?:(4|8)\3|(\d{1,2})C?))")


def block_of(layout: str | None) -> int:
    """The channels in a block; 0 for a layout that is not packed."""
    found = _PACKED.fullmatch((layout or "").upper())
    return int(found[2] or found[3] or found[4]) if found else 0


def _known(layout: str) -> str:
    if not block_of(layout):
        raise ValueError(f'"{layout}" is no packed layout, such as NC4HW4, NCHW44 or C8HW8.')
    return layout.upper()


PackedLayout = Annotated[str, AfterValidator(_known)]


def _parts(shape: Shape, layout: str | None, step: int) -> tuple[int, int, int, int]:
    """Batch, channels, positions, and positions with their padding."""
    axis = int((layout or "").startswith("N"))
    if len(shape) <= axis:
        raise ValueError("it has no axis of channels")
    positions = prod(shape[axis + 1 :])
    if 0 < step < positions:
        raise ValueError(f"a channel has {positions:,} values, and the step is {step:,}")
    return prod(shape[:axis]), shape[axis], positions, step or positions


def stored_count(shape: Shape, layout: str | None, step: int = 0) -> int:
    """Raises `ValueError` for a shape that cannot be stored so."""
    if not layout and not step:
        return prod(shape)
    batch, channels, _, padded = _parts(shape, layout, step)
    block = block_of(layout) or 1
    return batch * -(-channels // block) * padded * block


def unpacked(stored: Array, shape: Shape, layout: str | None, step: int = 0) -> Array:
    if not (layout or step) or not stored.size:
        return stored.reshape(shape)
    batch, channels, positions, padded = _parts(shape, layout, step)
    blocks = stored.reshape(batch, -1, padded, block_of(layout) or 1)[:, :, :positions]
    return blocks.swapaxes(2, 3).reshape(batch, -1, positions)[:, :channels].reshape(shape)
