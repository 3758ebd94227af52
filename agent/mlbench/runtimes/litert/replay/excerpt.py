"""Writes some of a model's operators as a model of their own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mlbench.runtimes.litert.model import TYPES, Model
from mlbench.tensors.tensor import Array

_CODES = {name: code for code, name in TYPES.items()}
_HALVES = (_CODES["float16"], _CODES["bfloat16"])
_GRAPH_LISTS = ("branchSubgraphIndices", "calledComputations")
_ALIGNMENT = 16


class Excerpt:
    """Takes along what its operators use: tensors, weights, and the graphs that they call."""

    def __init__(self, model: Model) -> None:
        self.model, self.source = model, schema.Model.GetRootAs(model.data)
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.inputs, self.graph.operators = [], [], []
        self._graphs, self._buffers = [self.graph], [schema.BufferT()]
        self._codes: dict[int, int] = {}
        self._tensors = {-1: -1}

    def tensor(self, index: int) -> int:
        """The number that a tensor of the model has here."""
        if index not in self._tensors:
            self._tensors[index] = self._add_tensor(index)
        return self._tensors[index]

    def add_input(self, index: int, like: Array, *, dtype: str = "") -> int:
        """A tensor that is fed, with the shape of `like`."""
        number = self._add_tensor(index, stored=False)
        tensor = self.graph.tensors[number]
        tensor.shape, tensor.shapeSignature, tensor.isVariable = list(like.shape), None, False
        if dtype and tensor.type != _CODES[dtype]:
            tensor.type, tensor.quantization = _CODES[dtype], None
        self.graph.inputs.append(number)
        return number

    def add_operator(self, position: int, inputs: Mapping[int, int]) -> Any:
        """`inputs` has, by slot, the tensors that take the place of its own."""
        operator = self._own(read_operator(self.source, position))
        operator.inputs = [
            inputs[slot] if slot in inputs else self.tensor(index)
            for slot, index in enumerate(_listed(operator.inputs))
        ]
        operator.outputs = list(map(self.tensor, _listed(operator.outputs)))
        operator.intermediates = list(map(self.tensor, _listed(operator.intermediates)))
        self.graph.operators.append(operator)
        return operator

    def widen(self, numbers: Iterable[int]) -> None:
        for tensor in (self.graph.tensors[number] for number in numbers):
            if tensor.type in _HALVES:
                tensor.type = _CODES["float32"]

    def packed(self, outputs: Sequence[int]) -> bytes:
        self.graph.outputs = list(outputs)
        model = schema.ModelT()
        model.version, model.subgraphs, model.buffers = 3, self._graphs, self._buffers
        codes = map(self.source.OperatorCodes, self._codes)
        model.operatorCodes = list(map(schema.OperatorCodeT.InitFromObj, codes))
        builder = flatbuffers.Builder(1024)
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _add_tensor(self, index: int, *, stored: bool = True) -> int:
        tensor = schema.TensorT.InitFromObj(self.source.Subgraphs(0).Tensors(index))
        tensor.name = self.model.tensors[index].name
        tensor.buffer = self._buffer(tensor.buffer) if stored else 0
        if stored and self.model.tensors[index].quantization.block_tensors:
            blocks = tensor.quantization.details
            blocks.scales, blocks.zeroPoints = map(self.tensor, (blocks.scales, blocks.zeroPoints))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def _buffer(self, index: int) -> int:
        if not (data := self.model.buffer(index)):
            return 0
        self._buffers.append(_AlignedBuffer(data))
        return len(self._buffers) - 1

    def _own(self, operator: Any) -> Any:
        operator.opcodeIndex = self._codes.setdefault(operator.opcodeIndex, len(self._codes))
        for options in filter(None, (operator.builtinOptions, operator.builtinOptions2)):
            for name, value in vars(options).items():
                if name.endswith("SubgraphIndex"):
                    setattr(options, name, self._called(value))
                elif name in _GRAPH_LISTS:
                    setattr(options, name, list(map(self._called, _listed(value))))
        return operator

    def _called(self, index: int) -> int:
        graph = schema.SubGraphT.InitFromObj(self.source.Subgraphs(index))
        number = len(self._graphs)
        self._graphs.append(graph)
        for tensor in graph.tensors or ():
            tensor.buffer = self._buffer(tensor.buffer)
        graph.operators = list(map(self._own, graph.operators or ()))
        return number


class _AlignedBuffer:
    """Kernels read weights in place, and the generated class does not align them."""

    def __init__(self, data: memoryview) -> None:
        self.data = np.frombuffer(data, np.uint8)

    def Pack(self, builder: Any) -> int:
        builder.Prep(_ALIGNMENT, self.data.size)
        vector = builder.CreateNumpyVector(self.data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, vector)
        return int(schema.BufferEnd(builder))


def read_operator(source: Any, position: int) -> Any:
    return schema.OperatorT.InitFromObj(source.Subgraphs(0).Operators(position))


def _listed(numbers: Any) -> list[int]:
    return [] if numbers is None else list(map(int, numbers))
