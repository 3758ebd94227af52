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
    """
    from mlbench.tensors.compare.engine import run
    from mlbench.tensors.rules import Settings

    if isinstance(options.get("graph"), os.PathLike):
        options["graph"] = os.fspath(options["graph"])
    return run(expected, actual, Settings.of(validated(options))).stored()
