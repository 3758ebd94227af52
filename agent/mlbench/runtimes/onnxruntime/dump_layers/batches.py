"""Cuts a data set into batches for a model of fixed batch size, and joins what they give."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .refusal import Refusal


class DataSet(NamedTuple):
    feed: Mapping[str, Any]
    rows: int = 0
    """0 where the inputs fit the model as they are."""
    batch_size: int = 0
    inputs: tuple[str, ...] = ()
    """Those that have a row for each sample. Every batch gets the others whole."""

    def batches(self) -> Iterator[dict[str, Any]]:
        """The last row is repeated to fill the last batch."""
        for start in range(0, self.rows or 1, self.batch_size or 1):
            rows = np.minimum(np.arange(start, start + self.batch_size), self.rows - 1)
            yield {**self.feed, **{name: self.feed[name][rows] for name in self.inputs}}

    def joined(self, values: Sequence[Any]) -> Any:
        """A tensor's values in each batch, along the first axis. What is ragged stays a list."""
        if len(values) == 1:
            return values[0]
        if not all(isinstance(value, np.ndarray) for value in values):
            return list(values)
        if len({value.shape[1:] for value in values}) > 1:
            return list(values)
        whole = np.concatenate([np.atleast_1d(value) for value in values])
        by_sample = all(value.shape[:1] == (self.batch_size,) for value in values)
        return whole[: self.rows] if by_sample else whole


def data_set(feed: Mapping[str, Any], inputs: Sequence[Any]) -> DataSet:
    """Inputs with more rows than the model takes are one. `inputs` describes the session's."""
    declared = {
        one.name: one.shape[0] for one in inputs if 0 < len(one.shape) == feed[one.name].ndim
    }
    sizes = {
        name: (len(feed[name]), size)
        for name, size in declared.items()
        if isinstance(size, int) and 0 < size < len(feed[name])
    }
    if not sizes:
        return DataSet(feed)
    if len(set(sizes.values())) > 1:
        found = (
            f'"{name}" has {rows} rows for batches of {size}'
            for name, (rows, size) in sizes.items()
        )
        raise Refusal(
            f"the inputs are not one data set: {', '.join(found)}.",
            "Give each of them one row for each sample.",
        )
    rows, batch_size = next(iter(sizes.values()))
    open_sized = [name for name, size in declared.items() if not isinstance(size, int)]
    return DataSet(
        feed, rows, batch_size, (*sizes, *(n for n in open_sized if len(feed[n]) == rows))
    )
