"""The command line and the files of ncnn's runner.cpp, on the real ncnn in its wheel."""

import argparse
import json
import statistics
import timeit
from pathlib import Path

import ncnn
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--input", nargs=4, action="append")
for flag in ("backend", "precision", "threads", "dump", "runs", "set"):
    parser.add_argument(f"--{flag}")
job = parser.parse_args()

net = ncnn.Net()
net.opt.num_threads = 1
net.opt.use_vulkan_compute = job.backend == "vulkan"
if job.precision != "auto":
    net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = job.precision == "fp16"
    net.opt.use_bf16_storage = job.precision == "bf16"
assert net.load_param(job.model) == net.load_model(job.set.removeprefix("weights=")) == 0
if job.backend == "vulkan" and not net.opt.use_vulkan_compute:
    print("mlbench: all on the CPU: ncnn found no Vulkan device")
inputs = {
    name: np.fromfile(file, dtype).reshape([int(size) for size in shape.split("x")])
    for name, dtype, shape, file in job.input
}


def extracted(blobs):
    with net.create_extractor() as extractor:
        extractor.set_light_mode(False)
        for name, values in inputs.items():
            assert extractor.input(name, ncnn.Mat(values).clone()) == 0
        return {blob: np.array(extractor.extract(blob)[1]) for blob in blobs}


if job.dump:
    layers = [layer for layer in net.layers() if layer.type not in ("Input", "Split")]
    blobs = extracted([net.blobs()[top].name for layer in layers for top in layer.tops])
    index = [
        {"name": name, "file": "values.bin", "dtype": "float32", "shape": values.shape}
        for name, values in blobs.items()
    ]
    Path(job.dump, "values.bin").write_bytes(b"".join(one.tobytes() for one in blobs.values()))
    Path(job.dump, "tensor-index.json").write_text(json.dumps(index))
if job.runs:
    times = timeit.repeat(lambda: extracted(net.output_names()), number=1, repeat=int(job.runs))
    print(f"mlbench: median {1000 * statistics.median(times):.6f} ms")
print("mlbench: done")
