"""The element types that tensor files hold. The table loads without NumPy."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class DType:
    name: str
    kind: Literal["integer", "float", "complex"]
    bits: int
    held_as: str = ""
    """The type of its values in memory, where that has another name."""

    @cached_property
    def numpy(self) -> "np.dtype[Any]":
        import numpy as np

        name = self.held_as or self.name
        scalar: type[np.generic] = getattr(
            np if hasattr(np, name) else import_module("ml_dtypes"), name
        )
        return np.dtype(scalar)


_FLOAT8 = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")

DTYPES = {
    dtype.name: dtype
    for dtype in (
        *(DType(f"float{bits}", "float", bits) for bits in (16, 32, 64)),
        DType("bfloat16", "float", 16),
        *(DType(f"float8_{form}", "float", 8) for form in _FLOAT8),
        DType("float4_e2m1fn", "float", 4),
        *(DType(f"{u}int{bits}", "integer", bits) for u in ("", "u") for bits in (8, 16, 32, 64)),
        *(
            DType(f"{u}int{bits}", "integer", bits, f"{u}int8")
            for u in ("", "u")
            for bits in (2, 4)
        ),
        *(DType(f"intb{bits}", "integer", bits, "int8") for bits in (1, 2, 4)),  # odd values only
        DType("bool", "integer", 8, "bool_"),
        *(DType(f"complex{bits}", "complex", bits) for bits in (64, 128)),
    )
}

ALIASES = {
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "bf16": "bfloat16",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
