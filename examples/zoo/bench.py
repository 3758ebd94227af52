"""Prints the processor time of one inference."""

import sys
import time

import numpy as np
import onnxruntime

RUNS = 1000

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
inputs = {"x": np.ones(session.get_inputs()[0].shape, "float32")}
start = time.process_time()
for _ in range(RUNS):
    session.run(None, inputs)
print(f"avg {(time.process_time() - start) / RUNS * 1e3:.5f} ms")
