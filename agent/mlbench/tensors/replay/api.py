"""Replay, for Python callers, the command and the check."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mlbench.base.errors import InputError
from mlbench.base.extensions.registry import Registry
from mlbench.base.spec import OneOrMore, Spec
from mlbench.tensors.options import CountOrShare, DTypeName, Pairs, TensorOptions, validated
from mlbench.tensors.replay.result import Replay

if TYPE_CHECKING:
    from mlbench.tensors.replay.reference import OpenReference, Reference
    from mlbench.tensors.verdict.api import Source


class ReplayOptions(Spec):
    precision: Literal["auto", "fp32", "fp16", "bf16", "int8"] = "auto"
    """What the device computed in. `auto` tells it from the model and the whole dump."""
    min_compared: CountOrShare | None = None
    """At least this many of the model's tensors, or this share such as 90%, must be judged."""
    require_outputs: bool = False
    """Fail, and not only warn, if the dump stops short of the model's outputs."""
    end_to_end: TensorOptions | None = None
    """Criteria of the `tensors` check for the model's outputs, such as `{min_cosine: 0.99}`."""
    pair_by: Literal["auto", "name", "value"] = "auto"
    """How dumped tensors get the model's names. `auto` goes by value where names do not fit."""
    pairs: Pairs = {}
    """For a tensor of the model, its name or file in the dump; or a file from `--save-pairs`."""
    ignore: OneOrMore[str] = []
    """Leave out the dumped tensors and files that these patterns match."""
    dtype: DTypeName | None = None
    """The dtype of float tensors in files that do not state theirs, if it is not float32."""


def replay(model: "str | os.PathLike[str]", actual: "Source", **options: Any) -> dict[str, Any]:
    """Judges each operator of `model` alone, on the inputs that it has in the dump `actual`.

    It returns what `replay --json` prints. The options are `reproducer`, `save_pairs` and the keys
    of the `replay` check, such as `inputs` and `precision="fp16"`. A faulty operator is a result
    with the status `failed`. Bad options and unreadable files raise `InputError`.
    """
    return dict(json.loads(replayed(model, actual, **options).model_dump_json()))


def replayed(
    model: "str | os.PathLike[str]",
    actual: "Source",
    *,
    inputs: "Source | None" = None,
    reproducer: "str | os.PathLike[str] | None" = None,
    save_pairs: "str | os.PathLike[str] | None" = None,
    **options: Any,
) -> Replay:
    """The same as a record, which a check stores and the reports read."""
    from mlbench.tensors.replay.engine import run
    from mlbench.tensors.rules import Settings

    criteria = options.pop("end_to_end", None)  # `compare` checks them, and takes arrays as labels
    if not isinstance(criteria, Mapping | None):
        raise InputError("`end_to_end` is not a mapping.", 'Write it as {"min_cosine": 0.99}.')
    if reproducer is not None and os.path.isfile(reproducer):
        raise InputError(f"{os.fsdecode(reproducer)} is a file.", "Give `reproducer` a folder.")
    valid = validated(options, ReplayOptions)
    precision = valid.pop("precision", "auto")
    require_outputs = valid.pop("require_outputs", False)
    return run(
        open_reference(os.fsdecode(model)),
        actual,
        inputs,
        Settings.of(valid),
        precision=precision,
        criteria=criteria or None,
        reproducers=None if reproducer is None else Path(reproducer),
        save_pairs=save_pairs,
        require_outputs=require_outputs,
    )


def open_reference(path: str) -> "Reference":
    references: Registry[OpenReference] = Registry(field="references")
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file.", "Give the path of the model.")
    if (suffix := os.path.splitext(path)[1].lower()) not in references:
        raise InputError(
            f"{path}: replay has no reference for this kind of model.",
            f"Give the model as {' or '.join(references.names())}, before the dump.",
        )
    return references[suffix](path)
