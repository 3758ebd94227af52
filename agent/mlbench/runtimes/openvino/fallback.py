"""The lines by which `benchmark_app` shows that AUTO or HETERO chose the CPU."""

from mlbench.metrics.fallback import FallbackSign

_DEVICES = r"(?:EXECUTION_DEVICES|Execution Devices): ?"
_CHOOSERS = ("AUTO", "MULTI", "HETERO")

SIGNS = (
    FallbackSign("[Step 1/", "asked", "nothing yet"),
    # The tool lists the plug-ins that it was asked for under "Device info".
    *(FallbackSign(f"] {name}", "asked", "choice", rf"\] {name}\s*$") for name in _CHOOSERS),
    *(
        sign
        for cue in ("EXECUTION_DEVICES", "Execution Devices")
        for sign in (
            FallbackSign(
                cue,
                "total",
                "OpenVINO was left to choose a device, and ran the model on the CPU",
                rf"{_DEVICES}\W*CPU\W*$",
                when="choice",
            ),
            FallbackSign(
                cue,
                "partial",
                "OpenVINO shared the work between an accelerator and the CPU",
                rf"{_DEVICES}(?=.*\b[GN]PU).*(?<!\()\bCPU",
                when="choice",
            ),
        )
    ),
    FallbackSign("CL_OUT_OF_RESOURCES", "lost", "the GPU stopped working"),
    FallbackSign("ZE_RESULT_ERROR_DEVICE_LOST", "lost", "the accelerator was lost"),
)
