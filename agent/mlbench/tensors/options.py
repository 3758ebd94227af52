"""What a user can ask of a comparison: in a manifest, on the command line and from Python."""

import os
import re
from collections.abc import Mapping
from math import nextafter
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from mlbench.base import limits
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.spec import OneOrMore, Share, Spec
from mlbench.tensors.dtypes import ALIASES, DTYPES
from mlbench.tensors.packed_layouts import plain
from mlbench.tensors.rules import LABEL_CRITERIA


def _known_dtype(name: str) -> str:
    name = ALIASES.get(name.lower(), name.lower())
    if name not in DTYPES:
        raise ValueError(f'"{name}" is not a dtype. {did_you_mean(name, DTYPES)}')
    return name


def _split_shape(value: Any) -> Any:
    if isinstance(value, str):
        return re.findall(r"[^\s,x×()\[\]]+", value)
    return [value] if isinstance(value, int) else value


def _distinct_axes(layout: str) -> str:
    axes = plain(layout.upper()) or ""
    if not axes.isalpha() or len(set(axes)) != len(axes):
        raise ValueError(
            f'"{layout}" is not a layout. Give each axis its own letter, as in NCHW, '
            "or a packed one such as NC4HW4."
        )
    return layout.upper()


def _without_percent_sign(value: Any) -> Any:
    return value.strip().removesuffix("%") if isinstance(value, str) else value


def _unambiguous_share(value: Any) -> Any:
    """A bare 1 may mean one element, 1% or all of them."""
    if isinstance(value, str) and re.fullmatch(r"\s*100(\.0*)?\s*%\s*", value):
        return nextafter(1, 0)  # counts as all, and stays valid when a recipe hands it on
    if (number := _bare_number(value)) is not None and number >= 1:
        raise ValueError(f"{value} is ambiguous. This is a share: write {number:g}% or a fraction.")
    return value


def _bare_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _count_or_share(value: Any) -> int | str:
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    number = _bare_number(text.removesuffix("%"))
    if number is not None and (0 <= number <= 100 if text.endswith("%") else 0 <= number < 1):
        return f"{number if text.endswith('%') else 100 * number:.12g}%"
    raise ValueError(f'"{value}" is neither a count such as 70 nor a share such as 90%.')


Allowance = Annotated[Share, Field(le=1), BeforeValidator(_unambiguous_share)]
"""A share that may be wrong."""
CountOrShare = Annotated[
    int | str, BeforeValidator(_count_or_share), WithJsonSchema({"type": ["number", "string"]})
]
"""A count, or a share as text such as `90%`."""
Bound = Annotated[float, Field(ge=0)]
Scale = Annotated[float, Field(gt=0)]
DTypeName = Annotated[str, AfterValidator(_known_dtype)]
Layout = Annotated[str, AfterValidator(_distinct_axes)]
Shape = Annotated[
    list[Annotated[int, Field(ge=0)]],
    Field(max_length=limits.TENSOR_AXES),
    BeforeValidator(_split_shape),
    WithJsonSchema({"type": ["array", "string", "integer"]}),
]
Pairs = Annotated[
    Annotated[dict[str, str], Tag("mapping")] | Annotated[str, Field(min_length=1), Tag("file")],
    Discriminator(lambda value: "file" if isinstance(value, str) else "mapping"),
    BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
]
Percent = Annotated[
    Bound, BeforeValidator(_without_percent_sign), WithJsonSchema({"type": ["number", "string"]})
]


class TensorOptions(Spec):
    """How to read and judge a tensor. Every criterion that is named must hold."""

    max_err: Bound | None = None
    """Bound on |a-b| / max(|a|, |b|, 1) for floats. 1e-3 when no other criterion is named."""
    atol: Bound | None = None
    """An element passes when |a-b| <= atol + rtol * |expected|."""
    rtol: Bound | None = None
    """The relative part of the bound that `atol` describes."""
    max_ulp: Annotated[int, Field(ge=0)] | None = None
    """Bound on the distance in representable values of the coarser float type."""
    min_cosine: Annotated[float, Field(ge=-1, le=1)] | None = None
    """Least cosine similarity of the whole tensors."""
    min_snr_db: float | None = None
    """Least signal-to-noise ratio, in decibels."""
    min_psnr_db: float | None = None
    """Least peak signal-to-noise ratio, in decibels. The peak is the largest |expected|."""
    top_k: Annotated[int, Field(ge=1, le=limits.TOP_K)] | None = None
    """Along the last axis, the k largest values must lie at the same places, in any order."""
    max_mean_bias_percent: Percent | None = None
    """Bound on MindSpore Lite's mean bias, like its accuracyThreshold."""
    max_kl: Bound | None = None
    """Bound on the mean KL divergence of the rows' softmax from the expected one, in nats."""
    labels: str | None = None
    """A tensor file with the right class, or the next token, for each row. -100 skips a row."""
    min_accuracy: Annotated[Share, Field(le=1)] | None = None
    """Least top-1 accuracy against `labels`, such as 75%."""
    max_accuracy_drop: Allowance | None = None
    """Bound on the expected side's top-1 accuracy minus the actual side's, such as 1%."""
    max_perplexity_ratio: Scale | None = None
    """Bound on the actual side's perplexity on `labels` over the expected side's, such as 1.02."""
    int_tolerance: Annotated[int, Field(ge=0)] | None = None
    """Bound on |a-b| for two integer or boolean tensors. Without it they must be equal."""
    max_mismatch: Allowance = 0
    """The share of elements, or of rows for `top_k`, that may miss, such as 0.1%."""
    allow_nan: bool = False
    """A NaN passes where the other side has one too."""

    dtype: DTypeName | None = None
    """The dtype of raw and text files, or of bits saved as another type: bfloat16 as uint16."""
    expected_dtype: DTypeName | None = None
    """`dtype`, for the expected side alone."""
    actual_dtype: DTypeName | None = None
    """`dtype`, for the actual side alone."""
    shape: Shape | None = None
    """The shape of raw and text files, such as 1x3x224x224, in the expected side's layout."""
    expected_layout: Layout | None = None
    """The order of the expected side's axes, such as NCHW."""
    actual_layout: Layout | None = None
    """The order of the actual side's axes, such as NHWC, or a packed layout such as NC4HW4."""
    scale: Scale | None = None
    """Integers are compared as the floats (value - zero_point) * scale."""
    zero_point: int | None = None
    """The integer that stands for 0.0 under `scale`."""
    expected_scale: Scale | None = None
    """`scale`, for the expected side alone."""
    expected_zero_point: int | None = None
    """`zero_point`, for the expected side alone."""
    actual_scale: Scale | None = None
    """`scale`, for the actual side alone."""
    actual_zero_point: int | None = None
    """`zero_point`, for the actual side alone."""

    @model_validator(mode="after")
    def _layouts_agree(self) -> "TensorOptions":
        if sorted(plain(self.expected_layout) or "") != sorted(plain(self.actual_layout) or ""):
            raise ValueError(
                "give expected_layout and actual_layout together, with the same letters, "
                "such as NCHW and NHWC."
            )
        return self


class CompareOptions(TensorOptions):
    """How to pair and judge two sets of tensors. A pattern matches a tensor's name or file."""

    per_tensor: dict[str, TensorOptions] = {}
    """Options for the tensors that a pattern matches. Of several matches, the last wins."""
    pair_by: Literal["auto", "file", "name", "value"] = "auto"
    """`auto` pairs by file, or by tensor name where the same file holds another tensor.

    `value` is for converted models: it finds partners from values and order, in any layout.
    """
    pairs: Pairs = {}
    """The actual tensor for an expected one, by name or file; or a file from `--save-pairs`."""
    only: OneOrMore[str] = []
    """Compare only the tensors that these patterns match."""
    ignore: OneOrMore[str] = []
    """Leave out the tensors and files that these patterns match."""
    only_common: bool = False
    """Do not fail for expected tensors that the actual side lacks, as after operator fusion."""
    min_compared: CountOrShare | None = None
    """The least number, or share such as 90%, of the expected tensors that must have a partner."""
    strict: bool = False
    """Fail for tensors that only the actual side has."""
    graph: str | None = None
    """An ONNX model that gives the order of execution and each tensor's inputs."""
    stop_on_error: bool = False
    """Stop at the first tensor that fails."""

    @model_validator(mode="after")
    def _labels_have_a_criterion(self) -> "CompareOptions":
        rules = [self, *self.per_tensor.values()]
        named = [key for key in LABEL_CRITERIA for one in rules if getattr(one, key) is not None]
        labelled = any(one.labels is not None for one in rules)
        if named and not labelled:
            raise ValueError(f"{named[0]} needs `labels`, a file with the class of each row.")
        if labelled and not named:
            raise ValueError(f"`labels` judges nothing without one of {', '.join(LABEL_CRITERIA)}.")
        return self


def validated(options: Mapping[str, Any], model: type[Spec] = CompareOptions) -> dict[str, Any]:
    """The options that were given, as plain values of the right types."""
    try:
        return model.model_validate(options).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise InputError("\n".join(_mistake(one, model) for one in error.errors())) from None


def _mistake(error: Mapping[str, Any], model: type[Spec]) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        known = (model if len(error["loc"]) == 1 else TensorOptions).model_fields
        return f'unknown option "{place}". {did_you_mean(str(error["loc"][-1]), known)}'
    cause = str(error["msg"]).removeprefix("Value error, ").rstrip(".")
    return f"{place}{': ' if place else ''}{cause}."
