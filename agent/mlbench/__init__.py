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
    from mlbench.base.extensions.runtime import Runtime
    from mlbench.base.output import Output
    from mlbench.base.spec import Spec
    from mlbench.checks.check import Check, CheckContext
    from mlbench.devices.capabilities import (
        Capabilities,
        Findings,
        Inquiry,
        LeaseQueue,
        Ledger,
        MemoryMeter,
        PeakMemory,
        QueuePlace,
        Readings,
        SetupScripts,
        StorageState,
        Thermometer,
        Tuning,
    )
    from mlbench.devices.host import HostSpec
    from mlbench.devices.protocol import (
        Channel,
        Device,
        Entry,
        Exit,
        Push,
        Reply,
        Sink,
        Transfer,
        WentDown,
        Workspace,
    )
    from mlbench.devices.settings import Clocks, DeviceSettings
    from mlbench.devices.spec import DeviceSpec
    from mlbench.lab.known_errors import KnownError
    from mlbench.lab.selector import Selector
    from mlbench.manifest.recipe import Recipe, RecipeContext
    from mlbench.metrics.fallback import Fallback, FallbackSign
    from mlbench.metrics.log import Log
    from mlbench.metrics.operators.profile import Operator
    from mlbench.metrics.runtime import Measurement
    from mlbench.monitors.monitor import Monitor, MonitorContext, Observation
    from mlbench.results.check import CheckResult, SuiteTest
    from mlbench.results.device import Facts, Health
    from mlbench.results.run import CaseResult, RunResult
    from mlbench.results.sections import Bar, Bars, Diagram, FileLink, Node, Table, Text
    from mlbench.results.store import read_results
    from mlbench.runtimes.layers.recipe import LayerRecipe
    from mlbench.runtimes.layers.tool import ToolArguments, ToolRun
    from mlbench.tensors.dtypes import DTYPES, DType
    from mlbench.tensors.formats.detect import Format
    from mlbench.tensors.replay.api import replay
    from mlbench.tensors.replay.result import Culprit, Replay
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
    "Capabilities",
    "CaseFault",
    "CaseResult",
    "Cause",
    "Channel",
    "Check",
    "CheckContext",
    "CheckResult",
    "Clocks",
    "Comparison",
    "Culprit",
    "DType",
    "Device",
    "DeviceSettings",
    "DeviceSpec",
    "Diagram",
    "Entry",
    "Exit",
    "Facts",
    "Fallback",
    "FallbackSign",
    "FileLink",
    "Findings",
    "Format",
    "Health",
    "HostSpec",
    "InputError",
    "Inquiry",
    "KnownError",
    "LabFault",
    "LayerRecipe",
    "LeaseQueue",
    "Ledger",
    "Log",
    "Measurement",
    "MemoryMeter",
    "MlbenchError",
    "Monitor",
    "MonitorContext",
    "Node",
    "NotATensor",
    "Observation",
    "Opened",
    "Operator",
    "Output",
    "PeakMemory",
    "Push",
    "QueuePlace",
    "Readings",
    "Recipe",
    "RecipeContext",
    "Replay",
    "Reply",
    "RunResult",
    "Runtime",
    "Selector",
    "SetupScripts",
    "Sink",
    "Spec",
    "Storage",
    "StorageState",
    "SuiteTest",
    "Table",
    "Tensor",
    "TensorResult",
    "Text",
    "Thermometer",
    "ToolArguments",
    "ToolRun",
    "Transfer",
    "Tuning",
    "WentDown",
    "Workspace",
    "check_size",
    "checked_shape",
    "compare",
    "gathered",
    "read_results",
    "replay",
    "run",
]

# Imported on first use, because every command imports this file.
_HOMES = {
    "app.run": ("run",),
    "base.cause": ("CaseFault", "Cause", "LabFault"),
    "base.errors": ("Cancelled", "InputError", "MlbenchError"),
    "base.output": ("Output",),
    "base.extensions.runtime": ("Runtime",),
    "base.spec": ("Spec",),
    "checks.check": ("Check", "CheckContext"),
    "devices.capabilities": (
        "Capabilities",
        "Findings",
        "Inquiry",
        "LeaseQueue",
        "Ledger",
        "MemoryMeter",
        "PeakMemory",
        "QueuePlace",
        "Thermometer",
        "Readings",
        "SetupScripts",
        "StorageState",
        "Tuning",
    ),
    "devices.host": ("HostSpec",),
    "devices.protocol": (
        "Channel",
        "Device",
        "Entry",
        "Exit",
        "Push",
        "Reply",
        "Sink",
        "Transfer",
        "WentDown",
        "Workspace",
    ),
    "devices.settings": ("Clocks", "DeviceSettings"),
    "devices.spec": ("DeviceSpec",),
    "lab.known_errors": ("KnownError",),
    "lab.selector": ("Selector",),
    "manifest.recipe": ("Recipe", "RecipeContext"),
    "metrics.fallback": ("Fallback", "FallbackSign"),
    "metrics.operators.profile": ("Operator",),
    "metrics.log": ("Log",),
    "metrics.runtime": ("Measurement",),
    "monitors.monitor": ("Monitor", "MonitorContext", "Observation"),
    "results.check": ("CheckResult", "SuiteTest"),
    "results.device": ("Facts", "Health"),
    "results.run": ("CaseResult", "RunResult"),
    "results.sections": ("Bar", "Bars", "Diagram", "FileLink", "Node", "Table", "Text"),
    "results.store": ("read_results",),
    "runtimes.layers.recipe": ("LayerRecipe",),
    "runtimes.layers.tool": ("ToolArguments", "ToolRun"),
    "tensors.verdict.api": ("compare",),
    "tensors.dtypes": ("DTYPES", "DType"),
    "tensors.formats.detect": ("Format",),
    "tensors.replay.api": ("replay",),
    "tensors.replay.result": ("Culprit", "Replay"),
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
