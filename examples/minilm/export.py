"""Stands where your conversion would: writes the model that the devices get.

usage: export.py SOURCE WEIGHT. Unless WEIGHT is empty, the first value of that weight is altered.
"""

import difflib
import shutil
import sys

source, altered = sys.argv[1:]
if not altered:
    shutil.copyfile(source, "model.onnx")
    sys.exit()

import onnx  # noqa: E402

model = onnx.load(source)
weights = {weight.name: weight for weight in model.graph.initializer}
if altered not in weights:
    nearest = ", ".join(difflib.get_close_matches(altered, weights, cutoff=0))
    sys.exit(f'the model has no weight "{altered}". The nearest: {nearest}.')
values = onnx.numpy_helper.to_array(weights[altered]).copy()
values.flat[0] += 1
weights[altered].CopyFrom(onnx.numpy_helper.from_array(values, altered))
onnx.save(model, "model.onnx")
