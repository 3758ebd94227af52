"""The lines by which MNN says that it left a backend."""

from mlbench.metrics.fallback import FallbackSign

_BACKENDS = {1: "Metal", 2: "CUDA", 3: "OpenCL", 5: "NN", 6: "OpenGL", 7: "Vulkan"}

SIGNS = (
    *(
        FallbackSign(
            f"Can't Find type={code} backend",
            "total",
            f"MNN has no {name} backend here, so the model ran on the CPU",
        )
        for code, name in _BACKENDS.items()
    ),
    FallbackSign(
        "Can't Find type=",
        "total",
        "MNN has no backend of type {code} here, so the model ran on the CPU",
        r"type=(?P<code>(?!4 )\d+) backend",  # 4 asks for whichever there is
    ),
    FallbackSign(
        "Can't create Runtime: ",
        "total",
        "MNN has no {name} backend here",
        r"Runtime: (?P<name>\w+)",
    ),
    FallbackSign("OpenCL init error", "missing", "OpenCL does not start on this device"),
    FallbackSign(
        "Don't support type",
        "partial",
        "the backend lacks the operator {name}, which ran on the CPU",
        r"Don't support type \[?(?P<name>\w+)",
    ),
    FallbackSign("CL ERROR CODE", "lost", "the GPU stopped working", r"CODE ?: ?-(?:5|14)\b"),
)
