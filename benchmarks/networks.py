"""Trained models for planted_faults.py. Each comes with a function that draws an input."""

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from replay import minilm, resnet18
from safetensors import safe_open


def images(size):
    model = resnet18()[0]
    side = size.side
    for axis in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_value = side

    def sample(random):
        coarse = random.standard_normal((1, 3, side // 4, side // 4), np.float32)
        return {"image": coarse.repeat(4, 2).repeat(4, 3)}

    return model, sample


def sentences(size):
    def sample(random):
        tokens = random.integers(1000, 30000, (1, size.tokens))
        ones = np.ones_like(tokens)
        return {"input_ids": tokens, "attention_mask": ones, "token_type_ids": 0 * ones}

    return minilm()[0], sample


def distilgpt2(size):
    """With the first 2,048 words of its vocabulary."""
    trained = safe_open(hf_hub_download("distilbert/distilgpt2", "model.safetensors"), "numpy")
    nodes, weights, count = [], {}, size.tokens

    def node(operator, name, *inputs, **attributes):
        names = [one if isinstance(one, str) else f"{name}.{at}" for at, one in enumerate(inputs)]
        weights.update((k, v) for k, v in zip(names, inputs, strict=True) if k is not v)
        nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def layer(operator, name, x):
        parts = (trained.get_tensor(f"transformer.{name}.{part}") for part in ("weight", "bias"))
        return node(operator, name, x, *parts)

    words = trained.get_slice("transformer.wte.weight")[:2048]
    places = trained.get_slice("transformer.wpe.weight")[:count]
    x = node("Add", "placed", node("Gather", "embedded", words, "tokens"), places)
    mask = np.triu(np.full((count, count), -1e4, np.float32), 1)
    for b in (f"h.{number}" for number in range(size.blocks)):
        mixed = layer("Gemm", f"{b}.attn.c_attn", layer("LayerNormalization", f"{b}.ln_1", x))
        heads = node("Reshape", f"{b}.heads", mixed, np.int64([count, 3, 12, 64]))
        q, k, v = (
            node(
                "Transpose",
                f"{b}.{n}",
                node("Gather", f"{b}.{n}0", heads, np.int64(at), axis=1),
                perm=perm,
            )
            for at, (n, perm) in enumerate({"q": [1, 0, 2], "k": [1, 2, 0], "v": [1, 0, 2]}.items())
        )
        scores = node("Mul", f"{b}.scaled", node("MatMul", f"{b}.scores", q, k), np.float32(0.125))
        shares = node("Softmax", f"{b}.shares", node("Add", f"{b}.masked", scores, mask))
        y = node("Transpose", f"{b}.back", node("MatMul", f"{b}.mixed", shares, v), perm=[1, 0, 2])
        y = node("Reshape", f"{b}.joined", y, np.int64([count, 768]))
        x = node("Add", f"{b}.add1", x, layer("Gemm", f"{b}.attn.c_proj", y))
        y = layer("Gemm", f"{b}.mlp.c_fc", layer("LayerNormalization", f"{b}.ln_2", x))
        y = layer("Gemm", f"{b}.mlp.c_proj", node("Gelu", f"{b}.gelu", y, approximate="tanh"))
        x = node("Add", f"{b}.add2", x, y)
    node("MatMul", "logits", layer("LayerNormalization", "ln_f", x), words.T.copy())
    graph = helper.make_graph(
        nodes,
        "distilgpt2",
        [helper.make_tensor_value_info("tokens", onnx.TensorProto.INT64, [count])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [count, 2048])],
        [numpy_helper.from_array(np.asarray(one), name) for name, one in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return model, lambda random: {"tokens": random.integers(0, 2048, count)}


MODELS = {"ResNet-18": images, "MiniLM": sentences, "DistilGPT2": distilgpt2}
