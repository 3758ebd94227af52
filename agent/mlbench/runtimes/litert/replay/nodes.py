"""What replay is told of each operator: how it rounds, and which of its inputs may vary."""

from typing import NamedTuple

from mlbench.runtimes.litert.model import ModelTensor, Operator
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.replay.reference import Kind, Node

_BY_KIND: dict[Kind, str] = {
    "move": """ABS BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CONCATENATION DENSIFY
        DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL GATHER GATHER_ND MAXIMUM MAX_POOL_2D
        MINIMUM MIRROR_PAD NEG ONE_HOT PACK PAD PADV2 RANGE RANK REDUCE_MAX REDUCE_MIN RELU RELU6
        RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 SELECT
        SELECT_V2 SHAPE SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE
        TILE TRANSPOSE UNPACK ZEROS_LIKE""",
    "elementwise": """ADD ADD_N CAST CEIL EMBEDDING_LOOKUP EQUAL FLOOR FLOOR_DIV FLOOR_MOD GREATER
        GREATER_EQUAL LEAKY_RELU LESS LESS_EQUAL LOGICAL_AND LOGICAL_NOT LOGICAL_OR MUL NOT_EQUAL
        PRELU ROUND SIGN SQUARE SQUARED_DIFFERENCE SUB""",
    "function": "DIV EXP POW RSQRT SQRT",
    "activation": "ATAN2 COS ELU LOG LOGISTIC SIN TANH",
    "gate": "GELU HARD_SWISH",
    "select": "ARG_MAX ARG_MIN TOPK_V2",
    "sum": "AVERAGE_POOL_2D CUMSUM MEAN SUM",
    "softmax": "SOFTMAX",
    "normalization": "L2_NORMALIZATION RESIZE_BILINEAR",
    "dequantize": "DEQUANTIZE",
    "quantize": "QUANTIZE",
    "product": "BATCH_MATMUL CONV_2D CONV_3D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV",
}
_KINDS = {operator: kind for kind, names in _BY_KIND.items() for operator in names.split()}
_APPROXIMATIONS = {"GELU": 4.8e-4}
"""How far the form of GELU with tanh is from the one with erf."""
_INDEXED = ("CAST", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "GATHER", "GATHER_ND", "ONE_HOT")
"""Their integers carry values. For another operator on floats they are settings, as a shape is."""
HALVES = {"float16": "fp16", "bfloat16": "bf16"}
AS_FLOATS = " (dequantized)"
"""Ends the name of a quantized weight that a product of floats reads."""


class Placed(NamedTuple):
    """A node, and the operator that it stands for."""

    node: Node
    operator: Operator
    position: int
    slots: tuple[int, ...]
    """For each input of the node, which of the operator's it is. The others are constants."""


def holds_floats(tensor: ModelTensor) -> bool:
    return tensor.dtype in DTYPES and DTYPES[tensor.dtype].kind == "float"


def is_quantized(tensor: ModelTensor) -> bool:
    form = tensor.quantization
    return bool(form.scale or form.block_tensors) and not holds_floats(tensor)


def place(operator: Operator, position: int, beta: float) -> Placed:
    """`beta` is what a softmax multiplies its input by."""
    given = {slot: one for slot, one in enumerate(operator.inputs) if one}
    kind = _kind(operator)
    hybrid = kind == "product" and any(map(is_quantized, given.values()))

    def varies(tensor: ModelTensor) -> bool:
        if not tensor.stored:
            return not tensor.is_state
        return not (tensor.is_sparse or kind == "dequantize") and (hybrid or holds_floats(tensor))

    fed = {slot: tensor for slot, tensor in given.items() if varies(tensor)}
    if operator.name == "TRANSPOSE_CONV":  # its output's shape comes first, and its input third
        fed = {slot: fed[slot] for slot in (2, 1, 3, 0) if slot in fed}
        fed = {slot: one for slot, one in fed.items() if slot or not one.stored}
    unusual = 1 not in fed or (0 in fed and operator.name == "TRANSPOSE_CONV")
    if (kind == "product" and unusual) or (kind == "softmax" and beta != 1):
        kind = "opaque"
    tensors = list(fed.values())
    halves = (one.dtype for one in (*operator.outputs, *tensors) if not one.stored)
    node = Node(
        name=_short_name(operator, position),
        operator=operator.name,
        kind=kind if fed else "move",
        inputs=tuple(
            one.name + AS_FLOATS * bool(hybrid and one.stored and is_quantized(one))
            for one in tensors
        ),
        outputs=tuple(one.name for one in operator.outputs),
        data=_data(operator, tensors),
        precision=next(filter(None, map(HALVES.get, halves)), ""),
        axis=_axis(operator),
        approximation=_APPROXIMATIONS.get(operator.name, 0),
        quantizes_input=hybrid,
    )
    return Placed(node, operator, position, tuple(fed))


def _kind(operator: Operator) -> Kind:
    kind = _KINDS.get(operator.name, "opaque")
    inputs = [one for one in operator.inputs if one]
    if not (operator.outputs and is_quantized(operator.outputs[0])) or kind == "select":
        return kind
    if kind == "quantize" and all(map(holds_floats, inputs)):
        return kind
    grids = {one.quantization[:2] for one in (*inputs, *operator.outputs) if is_quantized(one)}
    return "move" if kind == "move" and len(grids) == 1 else "requantize"


def _data(operator: Operator, tensors: list[ModelTensor]) -> tuple[int, ...]:
    if operator.name in ("SHAPE", "RANK"):
        return ()
    values = [holds_floats(one) or is_quantized(one) or one.dtype == "bool" for one in tensors]
    everything = operator.name in _INDEXED or not any(values)
    return tuple(at for at, carries in enumerate(values) if carries or everything)


def _axis(operator: Operator) -> int:
    axis = operator.inputs[-1] if operator.name.startswith("ARG_") and operator.inputs else None
    return int.from_bytes(axis.stored, "little", signed=True) if axis and axis.stored else -1


def _short_name(operator: Operator, position: int) -> str:
    """Converters join the names of all that they fused, to hundreds of characters."""
    name = operator.outputs[0].name if operator.outputs else ""
    return name if 0 < len(name) <= 80 else f"#{position} …{name.strip(';')[-70:]}".rstrip(" …")
