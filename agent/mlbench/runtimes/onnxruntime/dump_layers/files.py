"""The files in the work folder, on which the recipe and the device agree."""

MODEL = "model/model.onnx"
OPENED_MODEL = "model/model.with-all-outputs.onnx"  # beside it, to find the same external data
LAYERS = "layers.npz"
INPUTS = "inputs.npz"
SAMPLES = "samples"  # for replay, in place of those two: an .npz of both for each batch
OUTLINE = "outline.json"  # what the actual run must know of the expected model
VERDICT = "verdict.txt"
