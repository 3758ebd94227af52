"""The parts of `with` that the layer recipes share."""

import posixpath
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from mlbench.base.network.urls import file_name_of
from mlbench.base.spec import Spec
from mlbench.tensors.options import Shape

ALL = "*"
"""Stands for every input, as the name of a file that holds them."""


class File(Spec):
    """A path from the manifest's folder, or a download."""

    path: str | None = None
    """What a plain text in place of these keys means."""
    url: str | None = None
    """Where to download it from."""
    sha256: str | None = None
    """The checksum of the download."""
    headers: dict[str, str] = {}
    """The request's headers, as in `push`."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url" if value.startswith(("http://", "https://")) else "path": value}
        return value

    @model_validator(mode="after")
    def _has_one_source(self) -> "File":
        if bool(self.path) == bool(self.url) or bool(self.url) != bool(self.sha256):
            raise ValueError("give a path, or a download as {url: …, sha256: …}.")
        return self

    @property
    def name(self) -> str:
        return posixpath.basename(self.path or "") or file_name_of(self.url or "") or "download"

    def push(self, to: str) -> dict[str, Any]:
        source = {"from": self.path} if self.path else self.model_dump(exclude_defaults=True)
        return source | {"to": to}

    def push_into(self, folder: str) -> dict[str, Any]:
        """A path may be a glob."""
        return self.push(f"{folder}/" if self.path else f"{folder}/{self.name}")


PathOrUrl = Annotated[File, BeforeValidator(lambda v: v, json_schema_input_type=str | File)]


class Input(Spec):
    """A file, or how to draw random values."""

    file: str | None = None
    """A .npy file, a TensorProto as .pb, or raw values as .bin or .raw."""
    shape: Shape | None = None
    """The shape of random or raw values. The default is the model's."""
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
        lambda value: {ALL: value} if isinstance(value, str) else value,
        json_schema_input_type=str | dict[str, str | Input],
    ),
]
