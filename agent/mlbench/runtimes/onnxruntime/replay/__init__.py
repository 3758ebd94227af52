"""Replays ONNX models, with ONNX Runtime on the host as the reference."""

import os
from typing import TYPE_CHECKING

from mlbench.base.extensions.extras import require

if TYPE_CHECKING:
    from mlbench.tensors.replay.reference import Reference


def open_reference(path: str) -> "Reference":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read when the library loads
    require("replay", "replaying an ONNX model")
    from mlbench.runtimes.onnxruntime.replay.reference import OnnxReference

    return OnnxReference(path)
