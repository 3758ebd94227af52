"""What results record about the operators of a profile."""

import statistics

from mlbench.base.spec import Record


class ProfiledOperator(Record):
    name: str
    type: str = ""
    device: str = ""
    """Where it ran: `CPU`, an accelerator, or nothing if the profile does not say."""
    samples_ms: list[float]
    """Its time in one inference, from each profiling run."""

    @property
    def ms(self) -> float:
        return statistics.median(self.samples_ms or [0])
