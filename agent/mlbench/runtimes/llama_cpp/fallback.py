"""The lines by which llama.cpp says that it has no GPU, or lost it."""

from mlbench.metrics.fallback import FallbackSign

_NO_DEVICE = "{name} finds no GPU on this device, so the model ran on the CPU"

SIGNS = (
    FallbackSign('"n_gpu_layers"', "asked", "gpu"),
    FallbackSign('"n_gpu_layers"', "asked", "cpu", r'"n_gpu_layers": ?0\b'),
    # How many layers to offload is the user's choice, so fewer than all is no fallback.
    FallbackSign("layers to GPU", "counted", pattern=r"offloaded (?P<on>\d{1,9})/(?P<of>\d{1,9})"),
    FallbackSign(
        "no usable GPU found",
        "total",
        "GPU layers were asked for, but llama.cpp found no GPU and ran on the CPU",
    ),
    FallbackSign(
        "not compiled with GPU offload support",
        "total",
        "GPU layers were asked for, but this build has no GPU backend and ran on the CPU",
    ),
    FallbackSign("ggml_cuda_init: failed", "missing", _NO_DEVICE, r"to initialize (?P<name>\w+)"),
    FallbackSign("ggml_vulkan: No devices found", "missing", _NO_DEVICE.format(name="Vulkan")),
    FallbackSign(
        "ggml_opencl: ",
        "missing",
        _NO_DEVICE.format(name="OpenCL"),
        "IDs not available|find any OpenCL devices",
    ),
    # A build with several backends tries them all, and needs only one.
    FallbackSign("ggml_cuda_init: found ", "started", pattern="found [1-9]"),
    FallbackSign("ggml_vulkan: Found ", "started", pattern="Found [1-9]"),
    FallbackSign("ggml_opencl: OpenCL driver", "started"),
    FallbackSign("ErrorDeviceLost", "lost", "the GPU was lost"),
)
