"""Numbers as text, parted by white space, commas or semicolons. `#` starts a comment."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from mlbench.base.text import guess_encoding
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.formats.text_frame import (
    TABLE_SUFFIXES,
    frame_of,
)
from mlbench.tensors.formats.text_shape import Brackets, Counting, Lines, table_shape
from mlbench.tensors.formats.text_words import (
    COMMENT,
    SEPARATORS,
    Source,
    as_numbers,
    blocks,
    parse,
)
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import Array, BadTensor, NotATensor, Opened, Shape, Tensor

SUFFIXES: tuple[str, ...] = ()

_CONTROL = re.compile(r"[\x00-\x08]")
_NOT_OF_AN_INTEGER = re.compile(r"[^-+0-9\s]")
_STARTS_A_NUMBER = re.compile(
    r"\s*[-+]?(?:\.?\d|#|np\.|(?:nan|inf|infinity|true|false)\b)", re.IGNORECASE
)


class _Cut(NamedTuple):
    """The leading rows and columns of a table that are left out."""

    width: int
    rows: int
    columns: int


def is_prose(file: Opened) -> bool:
    """Text of any kind. Raw values can decode as UTF-16, but hardly to ASCII."""
    head = _head(file)
    if _CONTROL.search(head):
        return False
    mostly_ascii = 10 * len(head.encode("ascii", "ignore")) >= 9 * len(head)
    return file.path.lower().endswith((".txt", ".csv", ".tsv")) or (
        mostly_ascii and len(head) >= 16
    )


def _head(file: Opened) -> str:
    text = file.head.decode(guess_encoding(file.head), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def recognises(file: Opened) -> bool:
    head = _head(file)
    if _CONTROL.search(head):
        return False
    frame = frame_of(file.path, guess_encoding(file.head), head)
    if frame.printed or frame.titled:
        return True
    bare = COMMENT.sub("", head).translate(SEPARATORS)
    return bool(_STARTS_A_NUMBER.match(bare)) or (not bare.strip() and file.size > len(file.head))


def read(file: Opened) -> list[Tensor]:
    encoding = guess_encoding(file.head)
    source = Source(file.path, encoding, frame_of(file.path, encoding, _head(file)))
    try:
        return [_describe(source)]
    except BadTensor as error:
        if source.frame.titled:  # any table has a header, and few are tensors
            raise NotATensor(file.path, error.cause) from None
        raise


def _describe(source: Source) -> Tensor:
    lines, brackets = Lines(), Brackets()
    integers, signed = True, False
    for line, written, block in blocks(source, check=True):
        brackets.add(written, block)
        block = as_numbers(block)
        if source.frame.titled and not lines.count:
            parse(source.path, line, block, DTYPES["float64"])
        lines.add(block)
        integers = integers and not _NOT_OF_AN_INTEGER.search(block)
        signed = signed or "-" in block
    if not lines.count:
        raise NotATensor(source.path, "it holds no numbers.", "Check that the program wrote it.")
    if brackets.unclosed:
        raise BadTensor(source.path, "a bracket is never closed.", "Check that it is whole.")
    dtype = DTYPES["float64" if not integers else "int64" if signed else "uint64"]
    width = lines.width
    if brackets.shape or not width:
        return _tensor(source, dtype, brackets.shape or (lines.count,))
    return _table(source, dtype, lines, width)


def _tensor(source: Source, dtype: DType, shape: Shape, cut: _Cut | None = None) -> Tensor:
    return Tensor(
        source.path,
        load=partial(_load, source, dtype, prod(shape), cut),
        stored_bytes=prod(shape) * 8,
        dtype=dtype,
        shape=shape,
        text=True,
    )


def _table(source: Source, dtype: DType, lines: Lines, width: int) -> Tensor:
    """Only the other side can tell whether a first row or column that counts is data."""

    def without(rows: int, columns: int) -> Tensor:
        shape = table_shape(lines.rows - rows, width - columns)
        return _tensor(source, dtype, shape, _Cut(width, rows, columns))

    def counts(words: Counting) -> bool:
        exported = source.path.lower().endswith(TABLE_SUFFIXES) and words.start in (0, 1)
        return words.holds and (words.length >= 3 or exported)

    if source.frame.indexed and width > 1:
        return without(0, 1)
    tensor = without(0, 0)
    for words, rows, columns, what in (
        (lines.first_row, 1, 0, "row"),
        (lines.first_column, 0, 1, "column"),
    ):
        if counts(words) and rows < lines.rows and columns < width:
            left_out = f"the first {what}, which counts from {words.start:.0f},"
            tensor.readings += (replace(without(rows, columns), left_out=left_out),)
    return tensor


def _load(
    source: Source, dtype: DType, count: int, cut: _Cut | None, resources: ExitStack
) -> Storage:
    def kept() -> Iterator[Array]:
        done = 0
        for line, _, block in blocks(source):
            values = parse(source.path, line, as_numbers(block), dtype)
            if cut and (cut.rows or cut.columns):
                row, column = np.divmod(np.arange(done, done := done + values.size), cut.width)
                values = values[(row >= cut.rows) & (column >= cut.columns)]
            yield values

    changed = BadTensor(source.path, "the file changed while it was being read.", "Compare again.")
    return gathered(kept(), count * 8, resources, changed)
