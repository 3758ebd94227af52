"""The lines by which ncnn says that Vulkan did not start, or stopped."""

from mlbench.metrics.fallback import FallbackSign

_NO_VULKAN = "Vulkan does not start on this device, so the model ran on the CPU"

SIGNS = (
    FallbackSign("gpu_device = ", "asked", "gpu", r"= \d"),
    FallbackSign("gpu_device = -1", "asked", "cpu"),
    FallbackSign("load vulkan driver failed", "missing", _NO_VULKAN),
    FallbackSign("no vulkan device", "missing", _NO_VULKAN),
    FallbackSign("vkCreateInstance failed", "missing", _NO_VULKAN),
    FallbackSign("vkEnumeratePhysicalDevices failed", "missing", _NO_VULKAN),
    FallbackSign("vkCreateDevice failed", "missing", _NO_VULKAN),
    FallbackSign("vkQueueSubmit failed", "lost", "the GPU was lost"),
    FallbackSign("vkWaitForFences failed", "lost", "the GPU was lost"),
    FallbackSign("vkAllocateMemory failed", "lost", "the GPU ran out of memory"),
    FallbackSign("vkCreateComputePipelines failed", "lost", "the GPU refused a shader"),
)
