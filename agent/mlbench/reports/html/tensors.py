"""A comparison or a replay in the one form that the page's view of layers draws."""

import math
import posixpath
from array import array
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from mlbench.results.run import CaseResult
from mlbench.tensors.replay.result import Culprit, Replay, ReplayedOperator
from mlbench.tensors.result import Comparison, Picture, TensorResult

Layers = Comparison | Replay
_TENSORS = 20_000
# A row is a list in this order, without its empty end: names would double the page.
_FIELDS = (
    *("name", "state", "criteria", "operator", "dtype", "shape", "file", "figures", "inputs"),
    *("message", "bad", "wouldPass", "pattern", "region", "precision", "sample", "reproducer"),
)
_LEAST = {"cosine": "min_cosine", "snr_db": "min_snr_db", "psnr_db": "min_psnr_db"}


def layers_of(case: CaseResult) -> Iterator[tuple[str, Layers]]:
    """Each under a key that starts with the position of its check."""
    for position, check in enumerate(case.checks):
        if found := check.replay or check.comparison:
            yield str(position), found
        if check.replay and check.replay.end_to_end_gate:
            yield f"{position}-end", check.replay.end_to_end_gate


def listing(layers: Layers, folder: str) -> dict[str, Any]:
    """Of a huge one, the stretch around the first fault. `folder` is the case's."""
    first = next(iter(culprits(layers)), None)
    total = len(layers.operators if isinstance(layers, Replay) else layers.tensors)
    start = max(0, min((first or 0) - _TENSORS // 2, total - _TENSORS))
    found: dict[str, Any] = {"first": first, "start": start, "total": total, "fields": _FIELDS}
    if isinstance(layers, Replay):
        named = {culprit.tensor: culprit for culprit in layers.culprits}
        operators = layers.operators[start : start + _TENSORS]
        rows = [_operator(named.get(each.tensor, each), folder) for each in operators]
        found["replay"] = layers.model_dump(include={"precision", "precision_reason", "end_to_end"})
    else:
        rows = [_tensor(each) for each in layers.tensors[start : start + _TENSORS]]
        found["graph"] = layers.has_graph
    return found | {"rows": [_packed_row(row) for row in rows]}


def culprits(layers: Layers) -> list[int]:
    """The positions of the first divergence, or of the operators that are wrong."""
    if isinstance(layers, Replay):
        return [n for n, operator in enumerate(layers.operators) if operator.status == "failed"]
    for number, tensor in enumerate(layers.tensors):
        named = layers.first_divergence_name in (None, tensor.name)
        if tensor.file == layers.first_divergence and named and tensor.status != "extra":
            return [number]
    return []


def diagnosed(layers: Layers) -> Iterator[tuple[int, TensorResult]]:
    """The tensors that have a picture or worst elements, by position."""
    tensors: list[TensorResult | None]
    if isinstance(layers, Replay):
        named = {culprit.tensor: culprit.diagnosis for culprit in layers.culprits}
        tensors = [named.get(operator.tensor) for operator in layers.operators]
    else:
        tensors = list(layers.tensors)
    return ((n, each) for n, each in enumerate(tensors) if each and (each.worst or each.picture))


def _packed_row(row: dict[str, Any]) -> list[Any]:
    values = [row.get(field) for field in _FIELDS]
    while not values[-1]:
        values.pop()
    return values


def _tensor(tensor: TensorResult) -> dict[str, Any]:
    files = " against ".join(filter(None, (tensor.file, tensor.actual_file)))
    return {
        "name": tensor.name,
        "state": "downstream" if tensor.status == "failed" and tensor.downstream else tensor.status,
        "criteria": _criteria(tensor),
        "operator": tensor.operator,
        "dtype": tensor.dtype,
        "shape": tensor.shape,
        "file": "" if files == tensor.name else files,
        "figures": tensor.figures,
        "message": tensor.message,
        "bad": tensor.bad_elements,
        "wouldPass": tensor.would_pass,
        "pattern": tensor.pattern and (tensor.pattern.description or tensor.pattern.name),
    }


def _criteria(tensor: TensorResult) -> list[list[Any]]:
    """Each is its option, value, limit and whether it held."""
    if tensor.criteria:
        return [[c.option, _short(c.value), c.limit, c.passed] for c in tensor.criteria]
    # Release 1.0 stores one error, over the finite values, and no limit for a whole tensor.
    passed, error, limit = tensor.status == "passed", tensor.max_error, tensor.limit
    whole = [[_LEAST[k], value, None, passed] for k, value in tensor.figures.items() if k in _LEAST]
    if error is None or (limit is None and whole):
        return whole
    within = limit is not None and error <= limit
    if "NaN or an unmatched" in tensor.message or (within and tensor.bad_elements and not passed):
        error, within = math.nan, False
    return [["error", _short(error), limit, passed or within], *whole]


def _short(value: float) -> float:
    return float(f"{value:.9g}")


def _operator(operator: ReplayedOperator, folder: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if isinstance(operator, Culprit):
        drawn = _tensor(operator.diagnosis) if operator.diagnosis else {}
        found = {field: drawn.get(field) for field in ("dtype", "shape", "pattern")}
        found["reproducer"] = operator.reproducer and posixpath.join(folder, operator.reproducer)
    if operator.ratio is not None:
        found["criteria"] = [["own_error", _short(operator.ratio), 1, operator.status != "failed"]]
    figures = {"own_error_rms": operator.error, "explained_rms": operator.explained}
    return found | {
        "name": operator.tensor,
        "state": operator.status,
        "file": operator.node,
        "figures": {name: _short(value) for name, value in figures.items() if value is not None},
        **operator.model_dump(
            include={"operator", "inputs", "message", "region", "precision", "sample"}
        ),
    }


def detail(tensor: TensorResult) -> dict[str, Any]:
    # As text, since JavaScript's numbers would round an int64.
    worst = [[e.index, _exact(e.expected), _exact(e.actual), e.error] for e in tensor.worst]
    return {"worst": worst, "picture": tensor.picture and drawing(tensor.picture)}


def drawing(picture: Picture) -> dict[str, Any]:
    grids = {name: _packed(getattr(picture, name)) for name in ("expected", "actual", "error")}
    return picture.model_dump(exclude={"channels", *grids}) | grids


def _exact(value: int | float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.9g}"


def _packed(values: list[float]) -> str:
    """As float32 in base64, a quarter of the size of digits."""
    return b64encode(array("f", values).tobytes()).decode()
