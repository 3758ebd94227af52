"""Test ML models on phones and boards from a pull request.

The names in `__all__` are the public Python API; every module below is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.0.0"

if TYPE_CHECKING:
    from mlbench.app.run import run
    from mlbench.base.cause import CaseFault, Cause, LabFault
    from mlbench.base.errors import Cancelled, InputError, MlbenchError
    from mlbench.base.output import Output
    from mlbench.base.runtime import Runtime
    from mlbench.base.spec import Spec
    from mlbench.checks.check import Check, CheckContext
    from mlbench.devices.host import HostSpec
    from mlbench.devices.protocol import (
        Channel,
        Device,
        Entry,
        Exit,
        Push,
        Reply,
        Transfer,
        WentDown,
        Workspace,
    )
    from mlbench.devices.spec import DeviceSpec
    from mlbench.lab.known_errors import KnownError
    from mlbench.lab.selector import Selector
    from mlbench.manifest.recipe import Recipe, RecipeContext
    from mlbench.metrics.log import Log
    from mlbench.metrics.runtime import Measurement
    from mlbench.monitors.monitor import Monitor, MonitorContext, Observation
    from mlbench.results.check import CheckResult, SuiteTest
    from mlbench.results.device import Facts, Health
    from mlbench.results.run import CaseResult, RunResult
    from mlbench.results.sections import Bar, Bars, Diagram, FileLink, Node, Table, Text
    from mlbench.results.store import read_results
    from mlbench.tensors.dtypes import DTYPES, DType
    from mlbench.tensors.formats.detect import Format
    from mlbench.tensors.result import Comparison, TensorResult
    from mlbench.tensors.storage import Storage, gathered
    from mlbench.tensors.tensor import (
        BadTensor,
        NotATensor,
        Opened,
        Tensor,
        check_size,
        checked_shape,
    )
    from mlbench.tensors.verdict.api import compare

__all__ = [
    "DTYPES",
    "BadTensor",
    "Bar",
    "Bars",
    "Cancelled",
    "CaseFault",
    "CaseResult",
    "Cause",
    "Channel",
    "Check",
    "CheckContext",
    "CheckResult",
    "Comparison",
    "DType",
    "Device",
    "DeviceSpec",
    "Diagram",
    "Entry",
    "Exit",
    "Facts",
    "FileLink",
    "Format",
    "Health",
    "HostSpec",
    "InputError",
    "KnownError",
    "LabFault",
    "Log",
    "Measurement",
    "MlbenchError",
    "Monitor",
    "MonitorContext",
    "Node",
    "NotATensor",
    "Observation",
    "Opened",
    "Output",
    "Push",
    "Recipe",
    "RecipeContext",
    "Reply",
    "RunResult",
    "Runtime",
    "Selector",
    "Spec",
    "Storage",
    "SuiteTest",
    "Table",
    "Tensor",
    "TensorResult",
    "Text",
    "Transfer",
    "WentDown",
    "Workspace",
    "check_size",
    "checked_shape",
    "compare",
    "gathered",
    "read_results",
    "run",
]

# Imported on first use, because every command imports this file.
_HOMES = {
    "app.run": ("run",),
    "base.cause": ("CaseFault", "Cause", "LabFault"),
    "base.errors": ("Cancelled", "InputError", "MlbenchError"),
    "base.output": ("Output",),
    "base.runtime": ("Runtime",),
    "base.spec": ("Spec",),
    "checks.check": ("Check", "CheckContext"),
    "devices.host": ("HostSpec",),
    "devices.protocol": (
        "Channel",
        "Device",
        "Entry",
        "Exit",
        "Push",
        "Reply",
        "Transfer",
        "WentDown",
        "Workspace",
    ),
    "devices.spec": ("DeviceSpec",),
    "lab.known_errors": ("KnownError",),
    "lab.selector": ("Selector",),
    "manifest.recipe": ("Recipe", "RecipeContext"),
    "metrics.log": ("Log",),
    "metrics.runtime": ("Measurement",),
    "monitors.monitor": ("Monitor", "MonitorContext", "Observation"),
    "results.check": ("CheckResult", "SuiteTest"),
    "results.device": ("Facts", "Health"),
    "results.run": ("CaseResult", "RunResult"),
    "results.sections": ("Bar", "Bars", "Diagram", "FileLink", "Node", "Table", "Text"),
    "results.store": ("read_results",),
    "tensors.verdict.api": ("compare",),
    "tensors.dtypes": ("DTYPES", "DType"),
    "tensors.formats.detect": ("Format",),
    "tensors.result": ("Comparison", "TensorResult"),
    "tensors.storage": ("Storage", "gathered"),
    "tensors.tensor": (
        "BadTensor",
        "NotATensor",
        "Opened",
        "Tensor",
        "check_size",
        "checked_shape",
    ),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"mlbench.{module}"), name)
    raise AttributeError(f"module 'mlbench' has no attribute {name!r}")
