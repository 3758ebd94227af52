"""Reads what torch.save pickled. Nothing that the file names is imported or called.

A name gives one of the stand-ins here, which only keep their arguments.
"""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from mlbench.tensors.dtypes import DTYPES

_STORAGES = {
    "Float": "float32",
    "Double": "float64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Untyped": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "int8",
    "QUInt8": "uint8",
    "QInt32": "int32",
}


class Unreadable(Exception):
    """Its text says what the file holds that cannot be read."""


@dataclass(frozen=True)
class Stored:
    """The bytes that one or more tensors lie in."""

    key: str
    dtype: str
    count: int


@dataclass
class View:
    storage: Stored
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """With `offset`, in elements."""
    flags: dict[str, bool] = field(default_factory=dict)
    """`conj` and `neg`, which PyTorch applies when it reads a value."""
    quantizer: tuple[Any, ...] = ()
    """A scale and a zero point; then an axis, if those are tensors."""


class Object:
    """Of a class that the file names."""

    name = ""
    arguments: tuple[Any, ...]
    """A named tuple's."""
    items: dict[Any, Any]
    """Where the class extends dict or list."""
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "Object":
        made = super().__new__(cls)
        made.arguments, made.items = arguments, {}
        return made

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def append(self, value: Any) -> None:
        self.items[len(self.items)] = value

    def __init__(self, *_: Any) -> None:  # pickle makes an object without it, and calls with it
        raise Unreadable(f"its pickle calls {self.name}, and code in a file is never run")

    def __setstate__(self, state: Any) -> None:
        self.state = state


class NumPyPart:
    """An array or a dtype, which pickle fills in after making it."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _view(storage: Stored, offset: int, shape: Any, strides: Any, *rest: Any) -> View:
    flags = dict(rest[2] or {}) if len(rest) > 2 else {}
    return View(storage, storage.dtype, offset, tuple(shape), tuple(strides), flags)


def _typed_view(*arguments: Any) -> View:
    view, kind = _view(*arguments[:6], *arguments[7:]), arguments[6]
    view.dtype = kind.name.removeprefix("torch.")
    return view


def _quantized_view(*arguments: Any) -> View:
    view = _view(*arguments[:4])
    view.quantizer = tuple(arguments[4][1:])
    return view


def _first(value: Any, *_: Any) -> Any:
    return value


def _nothing(*_: Any) -> None:
    return None


def _refusal(what: str) -> Callable[..., None]:
    def refuse(*_: Any) -> None:
        raise Unreadable(f"it holds {what}")

    return refuse


_HARMLESS = """torch.device torch.Size torch.serialization._get_layout builtins.complex
    builtins.range builtins.slice builtins.bytearray datetime.datetime datetime.date
    datetime.timedelta pathlib.PosixPath pathlib.WindowsPath pathlib._local.PosixPath
    pathlib._local.WindowsPath torch.torch_version.TorchVersion numpy.core.multiarray.scalar"""
_CALLS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_HARMLESS.split(), _nothing),
    **dict.fromkeys(("builtins.set", "builtins.frozenset", "builtins.list"), list),
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": OrderedDict,
    "collections.defaultdict": lambda *_: {},
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),  # how protocol 2 writes bytes
    "numpy.dtype": NumPyPart,
    "numpy.core.multiarray._reconstruct": NumPyPart,
    "torch._utils._rebuild_tensor": _view,
    "torch._utils._rebuild_tensor_v2": _view,
    "torch._utils._rebuild_tensor_v3": _typed_view,
    "torch._utils._rebuild_qtensor": _quantized_view,
    "torch._utils._rebuild_parameter": _first,
    "torch._utils._rebuild_parameter_with_state": _first,
    "torch._tensor._rebuild_from_type_v2": lambda make, _, arguments, __: make(*arguments),
    "torch._utils._rebuild_sparse_tensor": _refusal("a sparse tensor; call to_dense() on it"),
    "torch._utils._rebuild_nested_tensor": _refusal("a nested tensor; call unbind() on it"),
    "torch._utils._rebuild_meta_tensor_no_storage": _refusal("a meta tensor, which has no values"),
    "torch.jit._pickle.restore_type_tag": _first,
    **{
        f"torch.jit._pickle.build_{kind}list": _first
        for kind in ("int", "double", "bool", "tensor")
    },
}


class Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, encoding="latin-1")
        self.storages: dict[str, Stored] = {}

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("__builtin__", "builtins").replace("numpy._core", "numpy.core")
        path = f"{module}.{name}"
        if call := _CALLS.get(path):
            return lambda *arguments: call(*arguments)  # a new one: a pickle can set attributes
        return type("Object", (Object,), {"name": path})

    def persistent_load(self, reference: Any) -> Any:
        if reference[0] == "module":  # the older format keeps each class with its source
            return reference[1]
        _, kind, key, _, count, *view = reference
        name = kind.name.rpartition(".")[2].removesuffix("Storage")
        if name not in _STORAGES or any(view):
            raise Unreadable(f"it holds a kind of storage that is not read, {kind.name}")
        stored = Stored(str(key), _STORAGES[name], int(count))
        self.storages.setdefault(stored.key, stored)
        return stored


def byte_size(stored: Stored) -> int:
    return stored.count * DTYPES[stored.dtype].bits // 8
