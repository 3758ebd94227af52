"""Times a model on the device, for paired_onnx.py: time_onnx.py CLOCK LIBRARY MODEL DIMENSION...

It calls ONNX Runtime's C API, because importing the Python package takes longer than the timing.
"""

import ctypes
import os
import sys
import time
from ctypes import POINTER, byref, c_char_p, c_float, c_int64, c_size_t, c_void_p

API_VERSION, LOG_ERRORS, FLOAT = 16, 3, 1
WARMUP, ITERATIONS = 1, 5
# Places in the table of functions `OrtApi`, which releases only append to.
PLACES = {
    "CreateEnv": 3,
    "CreateSession": 7,
    "Run": 9,
    "CreateSessionOptions": 10,
    "EnableProfiling": 14,
    "SetIntraOpNumThreads": 24,
    "CreateTensorWithDataAsOrtValue": 49,
    "CreateCpuMemoryInfo": 69,
    "GetAllocatorWithDefaultOptions": 78,
    "SessionEndProfiling": 110,
}

clock_name, library, model, *dimensions = sys.argv[1:]
clock = {"wall": time.perf_counter, "cpu": time.thread_time}[clock_name]
api_base = ctypes.CDLL(library).OrtGetApiBase
api_base.restype = POINTER(ctypes.CFUNCTYPE(POINTER(c_void_p), ctypes.c_uint32))
api = api_base()[0](API_VERSION)


def call(name, *arguments):
    if ctypes.CFUNCTYPE(c_void_p)(api[PLACES[name]])(*arguments):
        sys.exit(f"{name} failed.")


def made_by(name, *arguments):
    call(name, *arguments, byref(made := c_void_p()))
    return made


options = made_by("CreateSessionOptions")
call("SetIntraOpNumThreads", options, 1)
if profiling := os.environ.get("MLBENCH_PROFILE"):
    call("EnableProfiling", options, b"profile")
environment = made_by("CreateEnv", LOG_ERRORS, b"time_onnx")
session = made_by("CreateSession", environment, model.encode(), options)

shape = (c_int64 * len(dimensions))(*map(int, dimensions))
ones = bytes(c_float(1))
for dimension in shape:
    ones *= dimension
memory = made_by("CreateCpuMemoryInfo", 0, 0)
layout = (c_size_t(len(ones)), shape, c_size_t(len(shape)), FLOAT)
image = made_by("CreateTensorWithDataAsOrtValue", memory, ones, *layout)
inputs = (byref(c_char_p(b"image")), byref(image), c_size_t(1))
outputs = (byref(c_char_p(b"features")), c_size_t(1), byref(c_void_p()))

times = []
for _ in range(WARMUP + ITERATIONS):
    start = clock()
    call("Run", session, None, *inputs, *outputs)
    times.append(clock() - start)
if profiling:
    made_by("SessionEndProfiling", session, made_by("GetAllocatorWithDefaultOptions"))
print(f"median {sorted(times[WARMUP:])[ITERATIONS // 2] * 1000:.4f} ms", flush=True)
os._exit(0)  # nothing was released, so the library's own shutdown must not run
