"""How benchmark_model is given input files."""

import re
from collections.abc import Mapping, Sequence


def input_flags(inputs: Mapping[str, tuple[str, Sequence[int]]]) -> list[str]:
    """`inputs` has each file's tensor name and shape, in the model's order.

    The tool goes by that order, and only warns of another name. Commas and colons separate its
    values, and old builds cannot escape them.
    """
    names = [re.sub(r"[,:]", "_", name) for name, _ in inputs.values()]
    if len(set(names)) < len(names):
        names = [f"input_{at}" for at in range(len(names))]
    shapes = (",".join(map(str, shape)) for _, shape in inputs.values())
    files = (f"{name}:{file}" for name, file in zip(names, inputs, strict=True))
    return [
        f"--input_layer={','.join(names)}",
        f"--input_layer_shape={':'.join(shapes)}",
        f"--input_layer_value_files={','.join(files)}",
    ]
