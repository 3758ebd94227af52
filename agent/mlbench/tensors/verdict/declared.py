"""Holds `dtype` and `shape` against the files that state their own."""

from collections.abc import Sequence

from mlbench.base.errors import InputError
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.rules import Settings
from mlbench.tensors.tensor import Tensor, shape_text

_ROLES = ("expected", "actual")

Pair = tuple[Tensor, Tensor]


def settle(pairs: Sequence[Pair], unpaired: Sequence[Tensor], settings: Settings) -> None:
    """Retypes the tensors whose header only names a container, as uint16 does for bfloat16.

    An option is *claimed* if some file needs it or agrees with it. Other headers then stand, as
    those of token ids do beside raw floats. One that is not claimed can only be meant for a file
    that it contradicts, so it must fit that file's bits.
    """
    given: dict[tuple[str, str], list[Pair]] = {}
    shaped: dict[tuple[int, ...], list[Tensor]] = {}
    for both in pairs:
        rule = settings.rule_for(both[0])
        for role, own_first in zip(_ROLES, (both, both[::-1]), strict=True):
            key = f"{role}_dtype" if getattr(rule, f"{role}_dtype") else "dtype"
            if name := getattr(rule, key):
                given.setdefault((key, name), []).append(own_first)
        if rule.shape is not None:
            shaped.setdefault(tuple(rule.shape), []).extend(both)
    for (key, name), group in given.items():
        _settle_dtype(key, DTYPES[name], group, unpaired)
    for shape, tensors in shaped.items():
        if not any(one.text or one.shape in (None, shape) for one in (*tensors, *unpaired)):
            raise InputError(
                f"`shape` is {shape_text(shape)}, but {tensors[0].path} states "
                f"{shape_text(tensors[0].shape or ())}, and no file lacks a shape.",
                "Leave `shape` out, or save the tensor in that shape.",
            )


def _settle_dtype(key: str, dtype: DType, group: Sequence[Pair], rest: Sequence[Tensor]) -> None:
    claimed = any(
        one.text or one.dtype in (None, dtype) for one in (*(own for own, _ in group), *rest)
    )
    chosen = [own for own, other in group if _holds_bits(own, other, dtype, claimed, key)]
    if not chosen and not claimed:
        first = group[0][0]
        raise InputError(
            f"`{key}` is {dtype.name}, but {first.path} states "
            f"{first.dtype.name if first.dtype else ''}, and no file lacks a dtype.",
            f"Leave `{key}` out. It never converts values.",
        )
    for tensor in chosen:
        tensor.dtype = dtype
        if tensor.array is not None:
            native = tensor.array.astype(tensor.array.dtype.newbyteorder("="), copy=False)
            tensor.array = native.view(dtype.numpy)


def _holds_bits(own: Tensor, other: Tensor, dtype: DType, claimed: bool, key: str) -> bool:
    stated = own.dtype
    if own.text or stated is None or stated in (dtype, DTYPES["bool"]):
        return False
    if stated.bits != dtype.bits or dtype.bits < 8:
        return False
    container = stated.kind == "integer" and dtype.kind == "float"
    if claimed:  # true integers have integers for partners
        against_floats = other.dtype is None or (other.dtype.kind == "float" and not other.text)
        return container and against_floats and dtype.bits <= 16
    # Of float16 against uint16, the second is the container.
    other_is = other.dtype and other.dtype.kind == "integer" and other.dtype.bits == dtype.bits
    return container or key != "dtype" or stated.kind == "integer" or not other_is
