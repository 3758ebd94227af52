"""The parts of `with` for `onnxruntime/compare-layers`."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from mlbench.base.errors import did_you_mean
from mlbench.base.spec import OneOrMore, Spec
from mlbench.lab.selector import Selector


class Side(Spec):
    """One of the two runs."""

    device: Selector | None = None
    """Where it runs. The default is the host for `expected`, and the stage's for `actual`."""
    model: str | None = None
    """Its own model, such as the quantized one."""
    external_data: OneOrMore[str] = []
    """The files that hold its own model's weights, if an earlier stage makes them."""
    python: str | None = None
    """The interpreter. The default is the first that has onnxruntime: on the host mlbench's own,
    then `python3` and `python`."""
    providers: OneOrMore[str] = Field(default=["cpu"], min_length=1)
    """Execution providers by priority, such as `[xnnpack, cpu]`. No other may run a node."""
    provider_options: dict[str, dict[str, str]] = {}
    """The options of each provider, under the name that it has in `providers`."""
    optimization: Literal["none", "basic", "extended", "all"] = "all"
    """The level of graph optimization."""
    threads: Annotated[int, Field(ge=1)] | None = None
    """Threads within an operator. The default is ONNX Runtime's."""
    session_config: dict[str, str] = {}
    """Entries for `SessionOptions.add_session_config_entry`."""

    @model_validator(mode="after")
    def _options_have_providers(self) -> "Side":
        for name in self.provider_options:
            if name not in self.providers:
                raise ValueError(
                    f'`provider_options` names "{name}", which is not in `providers`. '
                    + did_you_mean(name, self.providers)
                )
        return self
