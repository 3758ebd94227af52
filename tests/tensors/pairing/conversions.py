"""What converters do to a dump: rename, fuse, turn, pad and copy."""

import numpy as np

from tests.tensors.replay.models import Net, normal

_BLOCK = """
    conv{n}a = Conv <pads = [1, 1, 1, 1]> ({x}, w{n}a, b)
    relu{n}a = Relu (conv{n}a)
    conv{n}b = Conv <pads = [1, 1, 1, 1]> (relu{n}a, w{n}b, b)
    add{n} = Add (conv{n}b, {x})
    relu{n}b = Relu (add{n})
"""


def residual(seed=0):
    """Its tensors are cubes, so a shape tells no layout."""
    blocks = "".join(_BLOCK.format(n=n, x=x) for n, x in enumerate(["relu", "relu0b", "relu1b"]))
    return Net(
        f"""
        stem = Conv <pads = [1, 1, 1, 1]> (x, w, b)
        relu = Relu (stem)
        {blocks}
        mean = GlobalAveragePool (relu2b)
        flat = Flatten (mean)
        logits = Gemm <transB = 1> (flat, fc)
        y = Softmax (logits)
        """,
        {"x": normal(1, 3, 8, 8)},
        w=normal(8, 3, 3, 3, scale=0.3, seed=seed),
        b=normal(8, scale=0.1, seed=seed),
        fc=normal(10, 8, scale=0.1, seed=seed),
        **{
            f"w{name}": normal(8, 8, 3, 3, scale=0.15, seed=10 * seed + at)
            for at, name in enumerate(f"{n}{half}" for n in range(3) for half in "ab")
        },
    )


NET = residual()
FUSED_AWAY = {"stem", "flat", *(f"conv{n}a" for n in range(3)), *(f"add{n}" for n in range(3))}


def numbered(dump, dtype=np.float32):
    """Channels last, under numbers, with a copy of the input, a padded tensor and repeats."""
    image = NET.inputs["x"].transpose(0, 2, 3, 1)
    tensors = [("", image), ("", np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)]))]
    for name, values in dump.items():
        turned = values.transpose(0, 2, 3, 1) if values.ndim == 4 else values
        tensors += [(name, turned)] * (name not in FUSED_AWAY) + [("", turned)] * (name == "relu0b")
    converted = {f"t{at}": values.astype(dtype) for at, (_, values) in enumerate(tensors)}
    return converted, {name: f"t{at}" for at, (name, _) in enumerate(tensors) if name}


def under_first_names(dump):
    """A fused operator keeps the name of its first part, and holds the values of its last."""
    names = list(dump)
    return {
        names[at - 1] if at and names[at - 1] in FUSED_AWAY - {"flat"} else name: dump[name]
        for at, name in enumerate(names)
        if name not in FUSED_AWAY
    }


FAULTS = {
    "scaled": lambda weights: weights * np.float32(1.03),
    "unrelated": lambda weights: normal(*weights.shape, scale=weights.std(), seed=99),
    "zeros": np.zeros_like,
    "nan": lambda weights: weights * np.float32("nan"),
}
LAYERS = {
    "w": {"stem", "relu"},
    "w1a": {"conv1a", "relu1a"},
    "w2b": {"conv2b"},
    "fc": {"logits"},
}


def faulty(weight, fault):
    return NET.changed(**{weight: FAULTS[fault](NET.weights[weight])}).dump()
