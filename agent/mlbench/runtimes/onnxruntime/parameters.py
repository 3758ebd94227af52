"""The parts of `with` for `onnxruntime/compare-layers`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from mlbench.base.errors import did_you_mean
from mlbench.base.spec import OneOrMore, Spec
from mlbench.lab.selector import Selector
from mlbench.tensors.options import Shape


class Input(Spec):
    """A file, or how to draw random values."""

    file: str | None = None
    """A .npy file, a TensorProto as .pb, or raw values as .bin or .raw."""
    shape: Shape | None = None
    """The shape of random or raw values. The default is the model's, with `dims` filled in."""
    min: float | None = None
    """The least random value. The default is -1 for floats and 0 for integers."""
    max: float | None = None
    """The largest random value. The default is 1."""

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_together(self) -> "Input":
        if self.file and (self.min, self.max) != (None, None):
            raise ValueError("`min` and `max` are for random values. Remove them, or `file`.")
        if self.min is not None and self.min > (1 if self.max is None else self.max):
            raise ValueError("`min` is above `max`, which is 1 by default. Give a larger `max`.")
        return self


Inputs = Annotated[
    dict[str, Input],
    BeforeValidator(
        lambda value: {"*": value} if isinstance(value, str) else value,
        json_schema_input_type=str | dict[str, str | Input],
    ),
]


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
