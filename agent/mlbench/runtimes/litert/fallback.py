"""The lines by which LiteRT says that a delegate did not take the model."""

from mlbench.metrics.fallback import FallbackSign

# These delegates run on the CPU, so what they take or leave is no fallback.
_NAME = r"(?P<name>(?!\w*(?i:[xy]nnpack|flex))\w+)"
_NONE = "the {name} delegate took none of the model, so it ran on the CPU"
_SOME = "the {name} delegate took {on} of {of} operators, and the others ran on the CPU"

SIGNS = (
    FallbackSign("Accelerators:", "asked", "other", r"Accelerators: "),
    FallbackSign("Accelerators:", "asked", "npu", r"Accelerators: .*\bNPU\b"),
    FallbackSign(
        "Replacing ",
        "partial",
        _SOME,
        rf"Replacing (?P<on>\d{{1,9}}) out of (?P<of>\d{{1,9}}) node\(s\) with delegate \({_NAME}",
    ),
    FallbackSign(
        " will run on the GPU",
        "partial",
        "the GPU took {on} operators, and the other {off} ran on the CPU",
        r"\b(?P<on>\d{1,9}) operations will run on the GPU, and the remaining (?P<off>\d{1,9})",
    ),
    FallbackSign(
        " nodes delegated out of ",
        "partial",
        _SOME,
        rf"\b{_NAME} delegate: (?P<on>\d{{1,9}}) nodes delegated out of (?P<of>\d{{1,9}})",
    ),
    FallbackSign(
        "will be completely executed by",
        "counted",
        pattern=rf"Explicitly applied {_NAME} delegate",
    ),
    FallbackSign(
        "will be partially executed by",
        "partial",
        "the {name} delegate took a part of the model, and the rest ran on the CPU",
        rf"Explicitly applied {_NAME} delegate",
    ),
    FallbackSign("will not be executed by", "total", _NONE, rf"Though {_NAME} delegate"),
    FallbackSign("Failed to apply ", "total", _NONE, rf"Failed to apply {_NAME} delegate"),
    FallbackSign(
        "acceleration is unsupported",
        "total",
        "this build has no {name} delegate, so the model ran on the CPU",
        rf"\b{_NAME} acceleration is unsupported",
    ),
    FallbackSign(
        "GPU delegate compile options are only supported",
        "total",
        "this build has no GPU delegate, so the model ran on the CPU",
    ),
    FallbackSign(
        "NPU accelerator could not be loaded",  # which runs on the CPU print too
        "total",
        "the NPU was asked for and could not be loaded",
        when="npu",
    ),
    FallbackSign("Falling back to OpenGL", "doubt", "the GPU ran OpenGL in place of OpenCL"),
)
