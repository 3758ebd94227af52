"""Test ML models on phones and boards from a pull request.

The names in `__all__` are the public Python API; every module below is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.0.0"

if TYPE_CHECKING:
    from mlbench.app.run import run
    from mlbench.base.cause import LabFault
    from mlbench.base.errors import InputError, MlbenchError
    from mlbench.base.runtime import Runtime
    from mlbench.checks.check import Check, CheckContext
    from mlbench.devices.protocol import Device
    from mlbench.devices.spec import DeviceSpec
    from mlbench.manifest.recipe import Recipe, RecipeContext
    from mlbench.metrics.runtime import Measurement
    from mlbench.results.check import CheckResult, SuiteTest
    from mlbench.results.run import CaseResult, RunResult
    from mlbench.results.sections import Bar, Bars, Diagram, FileLink, Node, Table, Text
    from mlbench.results.store import read_results
    from mlbench.tensors.compare.api import compare
    from mlbench.tensors.result import Comparison, TensorResult

__all__ = [
    "Bar",
    "Bars",
    "CaseResult",
    "Check",
    "CheckContext",
    "CheckResult",
    "Comparison",
    "Device",
    "DeviceSpec",
    "Diagram",
    "FileLink",
    "InputError",
    "LabFault",
    "Measurement",
    "MlbenchError",
    "Node",
    "Recipe",
    "RecipeContext",
    "RunResult",
    "Runtime",
    "SuiteTest",
    "Table",
    "TensorResult",
    "Text",
    "compare",
    "read_results",
    "run",
]

# Imported on first use, because every command imports this file.
_HOMES = {
    "app.run": ("run",),
    "base.cause": ("LabFault",),
    "base.errors": ("InputError", "MlbenchError"),
    "base.runtime": ("Runtime",),
    "checks.check": ("Check", "CheckContext"),
    "devices.protocol": ("Device",),
    "devices.spec": ("DeviceSpec",),
    "metrics.runtime": ("Measurement",),
    "manifest.recipe": ("Recipe", "RecipeContext"),
    "results.check": ("CheckResult", "SuiteTest"),
    "results.run": ("CaseResult", "RunResult"),
    "results.sections": ("Bar", "Bars", "Diagram", "FileLink", "Node", "Table", "Text"),
    "results.store": ("read_results",),
    "tensors.compare.api": ("compare",),
    "tensors.result": ("Comparison", "TensorResult"),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"mlbench.{module}"), name)
    raise AttributeError(f"module 'mlbench' has no attribute {name!r}")
