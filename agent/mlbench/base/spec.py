"""The bases of all models, and the field types that users write.

Every scalar arrives from YAML as text, so its type comes from its field.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from mlbench.base import descriptions
from mlbench.base.scalar import is_null

T = TypeVar("T")

Status = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True)
class UnknownKey:
    """Takes the place of an unknown key's value, so that pydantic's error names the valid keys."""

    valid: tuple[str, ...]


class Spec(BaseModel):
    """Something a user writes. A field's docstring is its description in the schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=descriptions.wanted,
        defer_build=True,
        allow_inf_nan=False,
    )

    null_is_value: ClassVar[tuple[str, ...]] = ()
    """Keys for which `null` is a value. For all others it means that the key is left out."""

    @model_validator(mode="before")
    @classmethod
    def _prepare_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        valid = _keys_of(cls)
        prepared = {}
        for key, value in data.items():
            if key not in valid:
                prepared[key] = UnknownKey(tuple(valid))
            elif not is_null(value) or key in cls.null_is_value:
                prepared[key] = value
        return prepared


@cache
def _keys_of(model: type[Spec]) -> dict[str, None]:
    return dict.fromkeys(field.alias or name for name, field in model.model_fields.items())


class Record(BaseModel):
    """Something mlbench stores. Keys from a later release are passed over."""

    model_config = ConfigDict(
        extra="ignore",
        frozen=True,
        use_attribute_docstrings=descriptions.wanted,
        defer_build=True,
        ser_json_inf_nan="strings",
    )


def _quantity(units: dict[str, float], example: str, most: float = 2**63) -> BeforeValidator:
    def parse(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        term = r"(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*([a-z%]*)\s*"
        text = value.strip().lower()
        terms = list(re.finditer(term, text))
        if (
            not terms
            or "".join(match[0] for match in terms) != text
            or any(match[2] not in units or (len(terms) > 1 and not match[2]) for match in terms)
        ):
            raise ValueError(f'"{value}" is not {example}.')
        total = sum(float(match[1]) * units[match[2]] for match in terms)
        if total > most:
            raise ValueError(f'"{value}" is too large to be {example}.')
        return total

    return BeforeValidator(parse)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _known_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"version {version} is unknown. Write `version: 1`, or upgrade mlbench.")
    return version


Version = Annotated[int, AfterValidator(_known_version), WithJsonSchema({"const": 1})]

_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
_SECONDS = {"": 1, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600.0}
_LONGEST = 10**9  # seconds; Python's waits overflow not far above
_BYTES = {"": 1.0, "b": 1.0} | {
    prefix + suffix: float(base**power)
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("", 1024))
}

Duration = Annotated[
    float,
    Field(ge=0),
    _quantity(_SECONDS, "a duration. Write seconds, or a form such as 90s, 5m or 1h30m", _LONGEST),
    _NUMBER_OR_TEXT,
]
"""Seconds."""

Size = Annotated[
    int,
    Field(ge=0),
    BeforeValidator(lambda value: round(value) if isinstance(value, float) else value),
    _quantity(_BYTES, "a size. Write bytes, or a form such as 500MB or 2GiB"),
    _NUMBER_OR_TEXT,
]
"""Bytes."""

Share = Annotated[
    float,
    Field(ge=0),
    _quantity({"": 1, "%": 0.01}, "a share. Write a form such as 3% or 0.03"),
    _NUMBER_OR_TEXT,
]
"""A fraction: 3% is 0.03."""

OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(json_schema_extra={"x-one": True})]
"""A list that may be written as its one item."""
