"""The options as plain data, so that a comparison need not wait for pydantic to load.

options.py says what each one means, and checks it. Named tuples load faster than dataclasses.
"""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

from mlbench.base.errors import InputError
from mlbench.base.text import read_json

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Tensor

DEFAULT_MAX_ERR = 1e-3
ELEMENT_CRITERIA = ("max_err", "atol", "rtol", "max_ulp")
SUMMED_CRITERIA = ("min_cosine", "min_snr_db", "min_psnr_db", "max_mean_bias_percent")
LABEL_CRITERIA = ("min_accuracy", "max_accuracy_drop", "max_perplexity_ratio")
TASK_CRITERIA = ("max_kl", *LABEL_CRITERIA)
CRITERIA = (*ELEMENT_CRITERIA, *SUMMED_CRITERIA, "top_k", *TASK_CRITERIA)


class Rule(NamedTuple):
    """How to read and judge one tensor."""

    max_err: float | None = None
    atol: float | None = None
    rtol: float | None = None
    max_ulp: int | None = None
    min_cosine: float | None = None
    min_snr_db: float | None = None
    min_psnr_db: float | None = None
    top_k: int | None = None
    max_mean_bias_percent: float | None = None
    max_kl: float | None = None
    labels: Any = None
    """A path; from Python also an array."""
    min_accuracy: float | None = None
    max_accuracy_drop: float | None = None
    max_perplexity_ratio: float | None = None
    int_tolerance: int | None = None
    max_mismatch: float = 0
    allow_nan: bool = False
    dtype: str | None = None
    expected_dtype: str | None = None
    actual_dtype: str | None = None
    shape: Sequence[int] | None = None
    expected_layout: str | None = None
    actual_layout: str | None = None
    scale: float | None = None
    zero_point: int | None = None
    expected_scale: float | None = None
    expected_zero_point: int | None = None
    actual_scale: float | None = None
    actual_zero_point: int | None = None

    def names_any(self, criteria: Iterable[str]) -> bool:
        return any(getattr(self, key) is not None for key in criteria)

    def allowed_misses(self, count: int) -> int:
        return int(self.max_mismatch * count * (1 + 1e-12))  # 29% of 100 is 28.999… in floats


class Settings(NamedTuple):
    rule: Rule
    per_tensor: Mapping[str, Mapping[str, Any]] = {}
    pair_by: str = "auto"
    pairs: Mapping[str, str] = {}
    pairs_file: bool = False
    """`pairs` came from a file, which lists all that are to be compared."""
    only: Sequence[str] = ()
    ignore: Sequence[str] = ()
    only_common: bool = False
    min_compared: int | str | None = None
    strict: bool = False
    graph: str | None = None
    stop_on_error: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """From valid options."""
        rest = dict(options)
        rule = {key: rest.pop(key) for key in Rule._fields if key in rest}
        if isinstance(rest.get("pairs"), str):
            rest |= {"pairs": _read_pairs(rest["pairs"]), "pairs_file": True}
        return cls(Rule(**rule), **rest)

    @property
    def by_value(self) -> bool:
        """Values find the partners, or at least their layouts."""
        return self.pair_by == "value" or self.pairs_file

    def rule_for(self, tensor: "Tensor") -> Rule:
        """Criteria replace those above them as a set; other options replace one by one."""
        rule = self.rule
        for pattern, given in self.per_tensor.items():
            if matches(pattern, tensor):
                names_one = any(given.get(key) is not None for key in CRITERIA)
                cleared: dict[str, Any] = dict.fromkeys(CRITERIA if names_one else ())
                for key in {"dtype", "scale", "zero_point"}.intersection(given):
                    cleared |= dict.fromkeys((f"expected_{key}", f"actual_{key}"))
                rule = rule._replace(**(cleared | dict(given)))
        return rule

    def selects(self, tensor: "Tensor") -> bool:
        wanted = not self.only or any(matches(pattern, tensor) for pattern in self.only)
        return wanted and not self.ignores(tensor)

    def ignores(self, tensor: "Tensor") -> bool:
        return any(matches(pattern, tensor) for pattern in self.ignore)


def _read_pairs(path: str) -> dict[str, str]:
    from pathlib import Path

    pairs = read_json(Path(path))
    if not (pairs and isinstance(pairs, dict) and all(type(one) is str for one in pairs.values())):
        raise InputError(
            f"{path}: not a file of pairs.",
            'Write it with --save-pairs, or as {"expected name": "actual name"}.',
        )
    return pairs


def matches(pattern: str, tensor: "Tensor") -> bool:
    """Names such as `RELU[0]` also match as they are written."""
    return any(text == pattern or fnmatchcase(text, pattern) for text in (tensor.name, tensor.file))


def too_few(min_compared: int | str | None, compared: int, total: int) -> str:
    """Why `compared` of `total` tensors do not meet `min_compared`; empty if they do."""
    if isinstance(min_compared, str):
        least = ceil(float(min_compared.removesuffix("%")) * total / 100 * (1 - 1e-12))
    else:
        least = min_compared or 0
    if compared >= least:
        return ""
    return f"only {compared:,} of {total:,} tensors were compared; min_compared is {min_compared}"
