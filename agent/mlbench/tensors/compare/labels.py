"""Opens the file of labels, and checks that it fits the tensor that it is to judge."""

from contextlib import ExitStack
from dataclasses import replace
from math import prod

import numpy as np

from mlbench.base.errors import InputError
from mlbench.base.text import one_line, plural
from mlbench.tensors.compare.operands import Operand, open_alone
from mlbench.tensors.compare.scan import PIECE
from mlbench.tensors.compare.task import IGNORED_LABEL
from mlbench.tensors.compare.top_k import row_length
from mlbench.tensors.rules import Rule, Settings
from mlbench.tensors.sides import list_side
from mlbench.tensors.tensor import Tensor, shape_text


def open_labels(rule: Rule, name: str, output: Operand, resources: ExitStack) -> Operand:
    """One for each row of the output; or for each element, if the output holds classes."""
    if rule.labels is None:
        raise InputError(f"{one_line(name)} has no `labels`.", "Give them beside its criterion.")
    tensor = _labels_of(rule, name)
    length = row_length(output.shape)
    counts = (output.size // length, *([output.size] if output.integral else []))
    fitting = (one for one in (tensor, *tensor.readings) if prod(one.shape or ()) in counts)
    labels = open_alone(next(fitting, tensor), resources)
    if labels.size not in counts:
        raise InputError(
            f"{tensor.path} holds {plural(labels.size, 'label')}, and {one_line(name)} "
            f"{shape_text(output.shape)} has {plural(counts[0], 'row')}.",
            "Give one class for each row, and `shape` for raw files. "
            "With several tensors, put the criterion under `per_tensor`.",
        )
    _check_classes(tensor.path, labels, length if labels.size < output.size else np.inf)
    return labels


def _labels_of(rule: Rule, name: str) -> Tensor:
    """Of several tensors, the one that is named as the output is."""
    side = list_side(rule.labels, "labels", Settings(Rule()))
    found = [one for one in side.tensors if len(side.tensors) == 1 or one.name == name]
    if not found:
        raise InputError(
            f'{side.label} holds no labels for "{one_line(name)}".',
            "Give a file of one tensor, or name each tensor of labels as its output is named.",
        )
    if found[0].error:
        raise found[0].error
    if found[0].labels:
        return found[0].labels
    return found[0] if found[0].array is None else replace(found[0], path="`labels`")


def _check_classes(path: str, labels: Operand, classes: float) -> None:
    any_counts = False
    for start in range(0, labels.size, PIECE):
        values = labels.values.read(start, min(PIECE, labels.size - start)).astype(np.float64)
        valid = (values >= 0) & (values < classes) & (values == np.rint(values))
        any_counts = any_counts or bool(valid.any())
        if (wrong := np.flatnonzero(~valid & (values != IGNORED_LABEL))).size:
            raise InputError(
                f"{path}: label {start + wrong[0]:,} is {values[wrong[0]]:g}, which is no class"
                f"{f' from 0 to {classes - 1}' if classes < np.inf else ''}.",
                f"Count classes from 0, and write {IGNORED_LABEL} for a row that does not count.",
            )
    if not any_counts:
        raise InputError(f"{path}: no row has a label.", "Check how the labels were written.")
