"""Replays .tflite models, with LiteRT's reference kernels on the host."""

from typing import TYPE_CHECKING

from mlbench.base.extensions.extras import require

if TYPE_CHECKING:
    from mlbench.tensors.replay.reference import Reference


def open_reference(path: str) -> "Reference":
    require("litert", "replaying a .tflite model")
    from mlbench.runtimes.litert.replay.reference import LiteRtReference

    return LiteRtReference(path)
