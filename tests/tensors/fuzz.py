"""A fuzz target for the tensor readers. It needs `pip install atheris`.

Run: python -m tests.tensors.fuzz -max_total_time=60

Any exception but InputError is a bug. Keep each input that raises one in test_bad_files.py.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

SUFFIXES = ("", ".pb", ".bin", ".onnx")
"""An input's first byte picks one."""


def seeds(folder):
    from onnx import helper

    from tests.tensors.writers import WRITERS, megengine_bytes, written

    found = [b"\0" + megengine_bytes(100004, (2, 3), bytes(4))]
    for name in WRITERS:
        for dtype in ("float32", "int8"):
            data = written(folder, name, np.arange(6, dtype=dtype).reshape(2, 3)).read_bytes()
            suffix = Path(name).suffix
            found.append(bytes([SUFFIXES.index(suffix) if suffix in SUFFIXES else 0]) + data)
    body = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "body", [], [])
    graph = helper.make_graph([helper.make_node("If", ["c"], ["z"], then_branch=body)], "g", [], [])
    return [*found, b"\3" + helper.make_model(graph).SerializeToString()]


def exercise(data, folder):
    from mlbench import InputError, compare

    path = folder / f"input{SUFFIXES[data[0] % len(SUFFIXES)] if data else ''}"
    path.write_bytes(data[1:])
    values = np.arange(6, dtype="float32").reshape(2, 3)
    try:
        if path.suffix == ".onnx":
            return compare(
                {"x": values, "z": values}, {"x": values, "z": -values}, graph=path
            ).status
        compare(values, path).model_dump_json()
        return compare(path, path, dtype="bfloat16").status
    except InputError:
        return "refused"


def main():
    import atheris

    with atheris.instrument_imports(include=["mlbench"]):
        from mlbench.runtimes.onnxruntime import graph  # noqa: F401
        from mlbench.tensors.compare import engine  # noqa: F401
        from mlbench.tensors.formats import detect

        for name in detect.FORMATS.built_in:
            detect.FORMATS[name]
    with tempfile.TemporaryDirectory() as temporary:
        folder, corpus = Path(temporary), Path(temporary, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(seeds(folder)):
            (corpus / str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, str(corpus)], lambda data: exercise(data, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
