"""The comparison, for Python callers."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mlbench.tensors.options import validated
from mlbench.tensors.result import Comparison

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    Source = str | os.PathLike[str] | ArrayLike | Mapping[str, ArrayLike]


def compare(expected: "Source", actual: "Source", **options: Any) -> Comparison:
    """Compares two files, folders, arrays or mappings of arrays, in any mix.

    The options are the keys of the `tensors` check, such as `max_err=1e-2`. A mismatch is a
    result with the status `failed`. Bad options and unreadable files raise `InputError`.
    `save_pairs` names a file for the pairs, which `pairs` takes.
    """
    from mlbench.tensors.rules import Settings
    from mlbench.tensors.verdict.engine import run

    if isinstance(options.get("graph"), os.PathLike):
        options["graph"] = os.fspath(options["graph"])
    save_pairs = options.pop("save_pairs", None)
    rules = options.get("per_tensor")
    given = {**rules} if isinstance(rules, Mapping) else {}
    if given:
        options["per_tensor"] = {key: _with_labels_as_text(rule) for key, rule in given.items()}
    valid = validated(_with_labels_as_text(options))
    for rule, source in ((valid, options), *((valid["per_tensor"][k], given[k]) for k in given)):
        if isinstance(source, Mapping) and "labels" in rule:
            rule["labels"] = source["labels"]
    return run(expected, actual, Settings.of(valid), save_pairs=save_pairs).stored()


def _with_labels_as_text(rule: Any) -> Any:
    """Labels may be an array here, which the options' model has no type for."""
    if isinstance(rule, Mapping) and rule.get("labels") is not None:
        return {**rule, "labels": "given"}
    return rule
