"""The outcome of a replay, as `replay --json` prints it and results.json stores it."""

from typing import Literal

from mlbench.base.spec import Record
from mlbench.tensors.result import Comparison, TensorResult


class ReplayedOperator(Record):
    """One operator, or the region of operators between dumped tensors, on its worst sample."""

    tensor: str
    """The model's name for the tensor that it computes."""
    operator: str
    """Its type, such as Conv. Of a region, the type that does most of the arithmetic."""
    node: str = ""
    """The model's name for that operator."""
    region: list[str] = []
    """Where the dump lacks tensors, every operator judged with it, as `name (type)`."""
    inputs: list[str] = []
    """The dumped tensors and model inputs that it reads: its neighbours in the graph."""
    status: Literal["passed", "failed", "unjudged"]
    message: str = ""
    """What is wrong, or why it could not be judged."""
    precision: str = ""
    """The precision that it was held to."""
    error: float | None = None
    """The root mean square of its own error; in steps for a quantized tensor."""
    explained: float | None = None
    """The same of the rounding error that was enough to explain it, or of all that could."""
    ratio: float | None = None
    """Its error over the most that the precision explains, where that is worst. Over 1 fails."""
    sample: str = ""
    """The input sample, where there are several."""
    partner: str = ""
    """The dump's name for the tensor, where they were paired by value."""
    paired_by: str = ""
    """`value`, `order`, `name` or `choice`, then the dump's layout if that differs."""


class Culprit(ReplayedOperator):
    """An operator that is wrong on the inputs that it was given."""

    diagnosis: TensorResult | None = None
    """The pattern, the worst elements and the picture of its own error."""
    reproducer: str = ""
    """The folder with this operator alone, its inputs, and the right and the device's output."""


class OutputError(Record):
    """How far a tensor is from that of the reference, run from the model's inputs."""

    tensor: str
    max_abs_error: float
    cosine: float
    snr_db: float


class Replay(Record):
    status: Literal["passed", "failed"]
    message: str = ""
    """The verdict in one line."""
    details: list[str] = []
    """The culprits, the precision and the end-to-end error, a line each."""
    warnings: list[str] = []
    precision: str
    """fp32, fp16, bf16 or int8."""
    precision_reason: str = ""
    judged: int = 0
    """Dumped tensors that were judged."""
    unjudged: list[str] = []
    """Tensors that were not; `operators` has the reason for each."""
    culprits: list[Culprit] = []
    operators: list[ReplayedOperator] = []
    """In execution order."""
    end_to_end: list[OutputError] = []
    """For the model's outputs, or for the last dumped tensor where the dump has none of them."""
    end_to_end_gate: Comparison | None = None
    """The same tensors under the criteria of the option `end_to_end`, if it was given."""
