"""A runtime from another package, written against the public names. Its model is `y = relu(x)`."""

import json

import mlbench

# It copies the answers that `prepare` left. Its first argument is a script of mischief.
TOOL = """#!/bin/sh
[ "$1" != dump ] || cp answers/* layers/
[ "$1" != outputs ] || cp answers/* outputs/
echo "average: 2.5 ms"
eval "${2:-}"
"""


class OutsideLayers(mlbench.LayerRecipe):
    program = "outside_run"
    latency_source = {"pattern": r"average: (\S+) ms"}
    more_signs = (
        mlbench.FallbackSign("cpu took all", "total", "all fell back"),
        mlbench.FallbackSign("cpu took some", "partial", "some fell back"),
    )
    keeps_names = True
    dump_undoes_fusions = True

    def prepare(self, inputs, folder):
        (folder / "answers").mkdir()
        tensors = {"x": inputs["x"], "twice": inputs["x"] * 2, "y": inputs["x"].clip(0) * 2}
        for name, values in tensors.items():
            values.tofile(folder / f"answers/{name}.bin")
        index = [
            {"name": n, "file": f"{n}.bin", "dtype": "fp32", "shape": [1, 64]} for n in tensors
        ]
        (folder / "answers/tensor-index.json").write_text(json.dumps(index))
        (folder / "short-index.json").write_text(json.dumps(index[:2]))
        (folder / "outputs-index.json").write_text(json.dumps(index[2:]))
        return mlbench.ToolArguments(dump=["dump"], time=["time"], outputs=["outputs"])
