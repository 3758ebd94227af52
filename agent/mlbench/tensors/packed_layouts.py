"""Layouts that keep a block of channels together at each position, and pad the last block."""

import re
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlbench.tensors.dtypes import DType
    from mlbench.tensors.tensor import Array, Shape, Tensor

# NC4HW4, NCHW4, NCHW44 and nChw4c are one layout. ncnn has no batch.
_PACKED = re.compile(r"(?P<batch>N?)C(?:(\d{1,2})D?H?W\2|D?H?W(?:(4|8)\3|(\d{1,2})C?))")


def block_of(layout: str | None) -> int:
    """The channels in a block; 0 for a layout that is not packed."""
    found = _PACKED.fullmatch((layout or "").upper())
    return int(found[2] or found[3] or found[4]) if found else 0


def plain(layout: str | None) -> str | None:
    """The axes that a packed layout has once it is undone."""
    if not layout or not block_of(layout):
        return layout
    return "".join(dict.fromkeys(filter(str.isalpha, layout)))


def _parts(shape: "Shape", layout: str | None, step: int) -> tuple[int, int, int, int]:
    """Batch, channels, positions, and positions with their padding."""
    axis = int((layout or "").startswith("N"))
    if len(shape) <= axis:
        raise ValueError("it has no axis of channels")
    positions = prod(shape[axis + 1 :])
    if 0 < step < positions:
        raise ValueError(f"a channel has {positions:,} values, and the step is {step:,}")
    return prod(shape[:axis]), shape[axis], positions, step or positions


def stored_count(shape: "Shape", layout: str | None, step: int = 0) -> int:
    """Raises `ValueError` for a shape that cannot be stored so."""
    if not layout and not step:
        return prod(shape)
    batch, channels, _, padded = _parts(shape, layout, step)
    block = block_of(layout) or 1
    return batch * -(-channels // block) * padded * block


def unpacked(stored: "Array", shape: "Shape", layout: str | None, step: int = 0) -> "Array":
    if not (layout or step) or not stored.size:
        return stored.reshape(shape)
    batch, channels, positions, padded = _parts(shape, layout, step)
    blocks = stored.reshape(batch, -1, padded, block_of(layout) or 1)[:, :, :positions]
    return blocks.swapaxes(2, 3).reshape(batch, -1, positions)[:, :channels].reshape(shape)


def real_shapes(
    pair: Sequence["Tensor"],
    dtypes: Sequence["DType"],
    layouts: Sequence[str],
    declared: Sequence[int] | None,
) -> list["Shape | None"]:
    """The shape that each side has once it is unpacked; None for a side that stays as it is.

    Only `declared`, or a side that is not packed, tells the real channels from the padding.
    """
    axes = [plain(layout) or "" for layout in layouts]
    stated = [(declared, axes[0])]
    stated += [(one.shape, own) for one, own in zip(pair, axes, strict=True) if not one.text]
    known = (
        dict(zip(own, one, strict=True)) for one, own in stated if one and len(one) == len(own)
    )
    sizes = next(known, {})
    shapes: list[Shape | None] = []
    for tensor, dtype, layout, own in zip(pair, dtypes, layouts, axes, strict=True):
        shape, block = tuple(sizes.get(axis, 0) for axis in own), block_of(layout)
        fits = bool(sizes and block) and dtype.kind != "complex"
        if fits and tensor.shape is None:
            fits = tensor.stored_bytes * 8 == stored_count(shape, layout) * dtype.bits
        elif fits and tensor.shape is not None:
            at = own.index("C")
            blocked = (*shape[:at], -(-shape[at] // block), *shape[at + 1 :], block)
            is_flat = tensor.text or len(tensor.shape) == 1
            fits = prod(tensor.shape) == prod(blocked) if is_flat else tensor.shape == blocked
        shapes.append(shape if fits else None)
    return shapes
