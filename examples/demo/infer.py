"""Classifies image.npy with ONNX Runtime, saves the scores, and prints the time it takes."""

import sys
import timeit

import numpy as np
import onnxruntime

RUNS = 20

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[1])
session = onnxruntime.InferenceSession("model.onnx", options, ["CPUExecutionProvider"])
feed = {"image": np.load("image.npy")}
np.save("scores.npy", session.run(None, feed)[0])
seconds = timeit.timeit(lambda: session.run(None, feed), number=RUNS)
print(f"ONNX Runtime {onnxruntime.__version__}: avg {1000 * seconds / RUNS:.4f} ms")
