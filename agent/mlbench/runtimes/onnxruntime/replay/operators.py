"""How each ONNX operator rounds. One that is not listed is measured by running it."""

from mlbench.tensors.replay.reference import Kind

_BY_KIND: dict[Kind, str] = {
    "dequantize": "DequantizeLinear",
    "quantize": "QuantizeLinear DynamicQuantizeLinear",
    "move": """Abs CenterCropPad Clip Compress Concat Constant ConstantOfShape DepthToSpace Dropout
        Expand EyeLike Flatten Gather GatherElements GatherND GlobalMaxPool Identity Max MaxPool
        Min Neg OneHot Pad Range ReduceMax ReduceMin Relu Reshape ReverseSequence Shape Size Slice
        SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where""",
    "elementwise": """Add And BatchNormalization Cast CastLike Ceil Equal Floor Greater
        GreaterOrEqual LeakyRelu Less LessOrEqual Mean Mod Mul Not Or PRelu Round Shrink Sign Sub
        Sum ThresholdedRelu Xor""",
    "function": "Cosh Div Exp Pow Reciprocal Sqrt Tan",
    "activation": """Acos Acosh Asin Asinh Atan Atanh Celu Cos Elu Erf HardSigmoid Log Selu
        Sigmoid Sin Sinh Softplus Softsign Tanh""",
    "gate": "FastGelu Gelu HardSwish Mish QuickGelu Swish",
    "select": "ArgMax ArgMin TopK",
    "sum": "AveragePool CumSum GlobalAveragePool ReduceMean ReduceSum",
    "softmax": "Softmax",
    "normalization": """GroupNormalization InstanceNormalization LayerNormalization
        LpNormalization MeanVarianceNormalization RMSNormalization Resize
        SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization""",
    "requantize": """QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearConv
        QLinearGlobalAveragePool QLinearLeakyRelu QLinearMatMul QLinearMul QLinearSigmoid
        QLinearSoftmax QLinearWhere""",
    "product": "Conv ConvTranspose FusedMatMul Gemm MatMul",
}
KINDS = {operator: kind for kind, names in _BY_KIND.items() for operator in names.split()}

_FIRST_ONLY = """AveragePool CenterCropPad Compress CumSum CastLike DequantizeLinear Dropout Expand
    Pad QuantizeLinear ReduceMax ReduceMean ReduceMin ReduceSum Reshape Resize ReverseSequence
    Slice Split Squeeze Tile TopK Trilu Unsqueeze Upsample Pow Clip"""
DATA: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(_FIRST_ONLY.split(), (0,)),
    **dict.fromkeys(("ConstantOfShape", "EyeLike", "Range", "Shape", "Size"), ()),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (0, 1)),
    **dict.fromkeys(("QGemm", "QLinearAdd", "QLinearConv", "QLinearMatMul", "QLinearMul"), (0, 3)),
}
"""The inputs that carry values, where not all do."""

APPROXIMATIONS = {"Gelu": 4.8e-4, "FastGelu": 4.8e-4, "BiasGelu": 4.8e-4, "Erf": 3.6e-4}
"""How far the form of GELU with tanh is from the one with erf."""
BY_TABLE = 1 / 255
"""An integer softmax may scale by a whole number of steps, such as 254 for 254.99."""

MEANS = ("AveragePool", "GlobalAveragePool", "ReduceMean")
RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomUniform")
"""Prefixes of the operators whose result no reference can know."""
QUANTIZES_INPUT = ("DynamicQuantizeMatMul", "DynamicQuantizeLSTM")
INTEGER_WEIGHTS = {
    "ConvInteger": (1, 3),
    "MatMulInteger": (1, 3),
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
    "QGemm": (3, 5),
}
"""The inputs that hold the weights and their zero point."""
