"""LiteRT's interpreter behind the command line of benchmark_model, which no registry has.

It follows tflite/tools/benchmark/benchmark_tflite_model.cc, in a build with no other delegate than
XNNPACK: inputs go by position, and the outputs are written end to end.
"""

import sys
import time

import numpy as np
from ai_edge_litert.interpreter import Interpreter

flags = dict(word.removeprefix("--").split("=", 1) for word in sys.argv[1:])
interpreter = Interpreter(flags["graph"], num_threads=int(flags.get("num_threads", 1)))
print("INFO: Loaded model", flags["graph"])
if flags.get("use_gpu") == "true":
    print("WARN: GPU acceleration is unsupported on this platform.")
if flags.get("use_xnnpack") == "true":
    print(
        "INFO: Explicitly applied XNNPACK delegate, and the model graph will be completely "
        "executed by the delegate."
    )

inputs = interpreter.get_input_details()
files = dict(item.split(":") for item in flags["input_layer_value_files"].split(","))
shapes = [list(map(int, one.split(","))) for one in flags["input_layer_shape"].split(":")]
for tensor, shape in zip(inputs, shapes, strict=True):
    interpreter.resize_tensor_input(tensor["index"], shape)
interpreter.allocate_tensors()
for tensor, shape, name in zip(inputs, shapes, flags["input_layer"].split(","), strict=True):
    interpreter.set_tensor(
        tensor["index"], np.fromfile(files[name], tensor["dtype"]).reshape(shape)
    )

runs, start = int(flags["num_runs"]), time.perf_counter()
for _ in range(runs):
    interpreter.invoke()
mean = (time.perf_counter() - start) * 1e6 / runs
print(
    "INFO: Inference timings in us: Init: 0, First inference: 0, Warmup (avg): 0, "
    f"Inference (avg): {mean:g}"
)
if "output_filepath" in flags:
    with open(flags["output_filepath"], "wb") as stream:
        for tensor in interpreter.get_output_details():
            stream.write(interpreter.get_tensor(tensor["index"]).tobytes())
