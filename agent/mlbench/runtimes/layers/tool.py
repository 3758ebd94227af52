"""What passes between the shared steps and one runtime's recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlbench.base.output import Output

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array

MADE = "device"
"""Of the host's step: the folder whose content starts the device's work folder."""
INPUTS = "inputs.npz"
VERDICT = "verdict.json"
LOG = "tool.log"
OUTPUTS = "outputs"


class ToolArguments(NamedTuple):
    """The words that follow the tool's name."""

    dump: Sequence[str]
    """For the run that saves every layer."""
    time: Sequence[str]
    """For the run that is timed, on the unchanged model."""
    outputs: Sequence[str] = ()
    """Where saving layers undoes fusions: a run of the unchanged model that fills `outputs/`."""


@dataclass(frozen=True)
class ToolRun:
    """A run of the tool that exited with 0."""

    log: Output
    folder: Path
    """A host copy of the dump, as it lay in the work folder."""
    dumps: bool
    """False for the timed run."""
    inputs: Mapping[str, "Array"]
