"""The files in the work folder, on which the recipe and the device agree."""

MODEL = "model/model.onnx"
OPENED_MODEL = "model/model.with-all-outputs.onnx"  # beside it, to find the same external data
LAYERS = "layers.npz"
INPUTS = "inputs.npz"
OUTPUT_NAMES = "outputs.json"
VERDICT = "verdict.txt"
