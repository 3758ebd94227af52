"""Builds .tflite files with LiteRT's schema classes, and quantizes them with its calibrator."""

import flatbuffers
import numpy as np
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RELU, RELU6 = 1, 3
SAME, VALID = 0, 1
KERNELS = {
    "xnnpack": OpResolverType.AUTO,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}


class Net:
    def __init__(self):
        self.model = schema.ModelT()
        self.model.version, self.model.buffers = 3, [schema.BufferT()]
        self.model.operatorCodes, self.model.subgraphs = [], []
        self.new_graph()

    def new_graph(self):
        self.graph = graph = schema.SubGraphT()
        graph.tensors, graph.inputs, graph.outputs, graph.operators = [], [], [], []
        self.model.subgraphs.append(graph)

    def tensor(self, name, shape, dtype="float32", data=None, scale=None):
        tensor = schema.TensorT()
        tensor.name, tensor.type = name, getattr(schema.TensorType, dtype.upper())
        tensor.shape, tensor.shapeSignature = [abs(size) for size in shape], list(shape)
        if data is not None:
            self.model.buffers.append(buffer := schema.BufferT())
            buffer.data, tensor.buffer = np.frombuffer(data, "u1"), len(self.model.buffers) - 1
        if scale is not None:
            tensor.quantization = form = schema.QuantizationParametersT()
            form.scale, form.zeroPoint = list(scale), [0] * len(scale)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, name, shape, dtype="float32"):
        self.graph.inputs.append(self.tensor(name, shape, dtype))
        return self.graph.inputs[-1]

    def weight(self, values, scale=None):
        values = np.asarray(values)
        values = values.astype(
            {"float64": "f4", "int64": "i4"}.get(values.dtype.name, values.dtype)
        )
        name = f"weight{len(self.graph.tensors)}"
        return self.tensor(name, values.shape, values.dtype.name, values.tobytes(), scale)

    def add(self, kind, name, shape, inputs, options="", dtype="float32", **fields):
        """An input is a tensor's number, or an array."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        operator.inputs = [one if isinstance(one, int) else self.weight(one) for one in inputs]
        operator.outputs = self.graph.outputs = [self.tensor(name, shape, dtype)]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            for key, value in fields.items():
                assert hasattr(operator.builtinOptions, key), key
                setattr(operator.builtinOptions, key, value)
        self.graph.operators.append(operator)
        return operator.outputs[0]

    def conv(self, name, shape, source, weight, bias, activation=0):
        fields = {"strideH": 1, "strideW": 1, "fusedActivationFunction": activation}
        return self.add("CONV_2D", name, shape, [source, weight, bias], "Conv2D", **fields)

    def pool(self, kind, name, shape, source):
        fields = dict.fromkeys(("strideH", "strideW", "filterHeight", "filterWidth"), 2)
        return self.add(kind, name, shape, [source], "Pool2D", padding=VALID, **fields)

    def packed(self):
        return pack(self.model)


def pack(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def mobile_net(fault="", batch=1):
    """The operators of phone models. `fault` names a layer whose weights grow by 10%."""
    net, random = Net(), np.random.default_rng(0)

    def weights(layer, *shape, terms=0):
        values = random.normal(0, (2 / (terms or np.prod(shape[1:]))) ** 0.5, shape)
        bias = random.normal(0, 0.1, shape[-1] if terms else shape[0])
        return values * (1.1 if layer == fault else 1), bias

    big, small, unit = (batch, 16, 16, 16), (batch, 8, 8, 16), {"strideH": 1, "strideW": 1}
    x = net.input("image", (batch, 16, 16, 3))
    x = stem = net.conv("stem", big, x, *weights("stem", 16, 3, 3, 3), RELU6)
    given = [x, *weights("depthwise", 1, 3, 3, 16, terms=9)]
    x = net.add(
        "DEPTHWISE_CONV_2D", "depthwise", big, given, "DepthwiseConv2D", depthMultiplier=1, **unit
    )
    x = net.add("HARD_SWISH", "swish", big, [x])
    x = net.conv("project", big, x, *weights("project", 16, 1, 1, 16))
    x = net.add("ADD", "sum", big, [x, stem], "Add", fusedActivationFunction=RELU)
    mean, most = (net.pool(f"{k}_POOL_2D", k.lower(), small, x) for k in ("AVERAGE", "MAX"))
    x = net.add("MUL", "gated", small, [net.add("LOGISTIC", "gate", small, [mean]), most], "Mul")
    x = net.add("CONCATENATION", "both", (*small[:3], 32), [x, mean], "Concatenation", axis=3)
    x = net.add("MEAN", "mean", (batch, 32), [x, [1, 2]], "Reducer")
    x = net.add(
        "FULLY_CONNECTED", "head", (batch, 24), [x, *weights("head", 24, 32)], "FullyConnected"
    )
    net.add("SOFTMAX", "scores", (batch, 24), [x], "Softmax", beta=1.0)
    return net.packed()


def quantized(content, samples, ends="float32"):
    calibrator = calibration.CalibrationWrapper(content, [], [])
    calibrator.Prepare()
    for sample in samples:
        calibrator.FeedTensor([sample])
    ends, int8, int32 = (np.dtype(one).num for one in (ends, "int8", "int32"))
    return calibrator.QuantizeModel(ends, ends, False, int8, int32, False, False)


def with_weights_of(content, other):
    """The same graph and steps, but for the scales and values of the other's constants."""
    model, theirs = (schema.ModelT.InitFromPackedBuf(one) for one in (content, other))
    model.buffers = theirs.buffers
    for own, their in zip(model.subgraphs[0].tensors, theirs.subgraphs[0].tensors, strict=True):
        if own.type == schema.TensorType.INT8 and model.buffers[own.buffer].data is not None:
            own.quantization = their.quantization
    return pack(model)


def dump(content, inputs, kernels="xnnpack"):
    """Every operator's result, as LiteRT's own fast kernels compute it."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    graph.outputs = [index for operator in graph.operators for index in operator.outputs]
    interpreter = Interpreter(
        model_content=pack(model), experimental_op_resolver_type=KERNELS[kernels]
    )
    for one in interpreter.get_input_details():
        interpreter.resize_tensor_input(one["index"], inputs[one["name"]].shape)
    interpreter.allocate_tensors()
    for one in interpreter.get_input_details():
        interpreter.set_tensor(one["index"], inputs[one["name"]])
    interpreter.invoke()
    found = interpreter.get_output_details()
    return {one["name"]: interpreter.get_tensor(one["index"]) for one in found}
