"""Makes a model's layers its outputs, since benchmark_model saves nothing else."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from mlbench.base.errors import InputError
from mlbench.base.extensions.extras import require
from mlbench.base.text import one_line
from mlbench.runtimes.flatbuffer import replace_vector
from mlbench.runtimes.litert.model import Model, ModelTensor
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import Array, Shape

_LARGEST_FLATBUFFER = (1 << 31) - 1


def layers_of(model: Model) -> list[ModelTensor]:
    """Those whose bytes follow from their shape."""
    layers = dict.fromkeys(model.computed())
    found = [one for one in layers if one.dtype in DTYPES and DTYPES[one.dtype].bits >= 8]
    if not found or not model.graph.place(2):
        raise InputError(f"{model.path} computes no tensor of numbers.", "Check the model.")
    return found


def with_outputs(model: Model, outputs: Sequence[ModelTensor]) -> bytearray:
    """Nothing moves in the file, so weights and metadata stay as they are."""
    if len(model.data) + 4 * len(outputs) + 16 > _LARGEST_FLATBUFFER:
        raise InputError(
            f"{model.path} is past the 2 GiB within which outputs can be added to it.",
            "Test its parts as models of their own.",
        )
    data = bytearray(model.data)
    replace_vector(data, model.graph.place(2), "i", [tensor.index for tensor in outputs])
    if signatures := model.root.table(7):  # they would name the old outputs
        struct.pack_into("<I", data, signatures.at, 0)
    return data


def shapes_of(
    model: Model,
    content: bytearray,
    outputs: Sequence[ModelTensor],
    fed: Mapping[ModelTensor, Array],
) -> list[Shape]:
    """The tool's file does not tell them. Where sizes are open, only a run on the host can."""
    if not any(-1 in tensor.signature for tensor in (*model.inputs, *outputs)):
        return [tensor.shape for tensor in outputs]
    require("litert", "a .tflite model with open sizes")
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        interpreter = Interpreter(
            model_content=bytes(content), experimental_op_resolver_type=kernels
        )
        for tensor, values in fed.items():
            interpreter.resize_tensor_input(tensor.index, values.shape)
        interpreter.allocate_tensors()
        for tensor, values in fed.items():
            interpreter.set_tensor(tensor.index, values)
        interpreter.invoke()
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"LiteRT on the host cannot run {model.path} to learn its open sizes: "
            f"{one_line(str(error), 300)}",
            "Check the inputs' shapes, or convert the model with fixed sizes.",
        ) from None
    return [tuple(map(int, one["shape"])) for one in interpreter.get_output_details()]


def index_entry(tensor: ModelTensor, shape: Shape, file: str, *, as_floats: bool) -> dict[str, Any]:
    """For tensor-index.json. `as_floats` has a quantized tensor read through its scale."""
    entry: dict[str, Any] = {"name": tensor.name, "file": file, "dtype": tensor.dtype}
    form = tensor.quantization
    if as_floats and form.scale and DTYPES[tensor.dtype].kind == "integer":
        entry |= {"scale": form.scale, "zero_point": form.zero_point or [0], "axis": form.axis}
    return entry | {"shape": shape}
