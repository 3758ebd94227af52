"""The lines by which ONNX Runtime says that a provider did not take the model."""

from mlbench.metrics.fallback import FallbackSign

SIGNS = (
    FallbackSign(
        "number of nodes supported by",
        "partial",
        "{name} took {on} of {of} operators, and the others ran on the CPU",
        r"nodes in the graph: (?P<of>\d{1,9}),? number of nodes supported by "
        r"(?P<name>(?!XNN|Xnn)\w+): (?P<on>\d{1,9})",
    ),
    FallbackSign(
        "is not in available provider names",
        "total",
        "this build has no {name}, so the model ran on another provider",
        r"provider '(?P<name>\w+)'",
    ),
    FallbackSign(
        "Failed to create ",
        "total",
        "{name} did not start, so the model ran on another provider",
        r"Failed to create (?P<name>\w+ExecutionProvider)",
    ),
    FallbackSign(
        "Falling back to ",
        "total",
        "a provider failed, so the model ran on {name}",
        r"Falling back to \[?'?(?P<name>\w+ExecutionProvider).* and retrying",
    ),
    FallbackSign(
        "Some nodes were not assigned to the preferred",
        "doubt",
        "some operators ran on the CPU, which may be only those that compute shapes",
    ),
)
