"""Numbers as text, parted by white space, commas or semicolons. `#` starts a comment."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np

from mlbench.base.text import guess_encoding, one_line
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import Array, BadTensor, NotATensor, Opened, Tensor

SUFFIXES: tuple[str, ...] = ()

_BLOCK = 1 << 16
_LONGEST_NUMBER = 1024
_SEPARATORS = str.maketrans(',;[]"\t\xa0−', "       -")
_COMMENT = re.compile(r"#(?<!\S#)(?!N/A|[A-Z/0]+[!?]).*")  # not 1.#INF, nor a sheet's #NUM!
_CONTROL = re.compile(r"[\x00-\x08]")
_NOT_OF_AN_INTEGER = re.compile(r"[^-+0-9\s]")
_STARTS_A_NUMBER = re.compile(r"\s*[-+]?(?:\.?\d|#|(?:nan|inf|infinity)\b)", re.IGNORECASE)

# With commas as separators 0,05 would equal 0,5, and 1,,3 would equal 1,3, so both are refused.
_DECIMAL_COMMA = re.compile(
    r"""\d,\d[-+.\deE]*[ \t\xa0;"]*(?:;|[ \t\xa0][-+\d])  # beside another separator
    | (?:;[ \t]*|\d[ \t\xa0]+|")[-+]?[.\d]+,\d
    | \d,0\d | \n-0,\d+[ \t]*\n                           # as no whole number is written""",
    re.VERBOSE,
)
_EMPTY_CELL = re.compile(r'[\n,;][ \t]*(?:"")?[,;][ \t"]*[-+.\w]')
_CONTEXT = 80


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
    return file.head.decode(guess_encoding(file.head), "replace").replace("\r", "\n")


def recognises(file: Opened) -> bool:
    head = _head(file)
    if _CONTROL.search(head):
        return False
    bare = _COMMENT.sub("", head).translate(_SEPARATORS)
    return bool(_STARTS_A_NUMBER.match(bare)) or (not bare.strip() and file.size > len(file.head))


def read(file: Opened) -> list[Tensor]:
    encoding = guess_encoding(file.head)
    count = on_this_line = 0
    widths = set()
    integers, signed = True, False
    for _, block in _blocks(file.path, encoding, check=True):
        integers = integers and not _NOT_OF_AN_INTEGER.search(block)
        signed = signed or "-" in block
        *ended, open_line = (len(line.split()) for line in block.split("\n"))
        count += sum(ended) + open_line
        if ended:
            widths |= {on_this_line + ended[0], *ended[1:]}
            on_this_line = 0
        on_this_line += open_line
    if not count:
        raise NotATensor(file.path, "it holds no numbers.", "Check that the program wrote it.")
    widths = (widths | {on_this_line}) - {0}
    width = widths.pop()
    table = not widths and 1 < width < count
    dtype = DTYPES["float64" if not integers else "int64" if signed else "uint64"]
    return [
        Tensor(
            file.path,
            load=partial(_load, file.path, encoding, dtype, count),
            stored_bytes=count * 8,
            dtype=dtype,
            shape=(count // width, width) if table else (count,),
            text=True,
        )
    ]


def _blocks(path: str, encoding: str, *, check: bool = False) -> Iterator[tuple[int, str]]:
    """Pieces that hold only whole numbers and white space, each with its first line's number."""
    line, left, before = 1, "", "\n"
    with open(path, encoding=encoding, errors="replace") as stream:
        while written := stream.read(_BLOCK):
            if "#" in written[-_CONTEXT:]:  # what follows tells whether it starts a comment
                written += stream.read(_CONTEXT)
            written = left + written
            ends_in_comment = _COMMENT.search(written, written.rfind("\n") + 1)
            written = _COMMENT.sub("", written)
            block = written.translate(_SEPARATORS)
            cut = len(block) if ends_in_comment else max(block.rfind(" "), block.rfind("\n")) + 1
            if check:
                _check_separators(path, line - before.count("\n"), before + written)
                before = (before + written[:cut])[-_CONTEXT:]
            block, left = block[:cut], " #" if ends_in_comment else block[cut:]
            if len(left) > _LONGEST_NUMBER:
                raise _not_a_number(path, line + block.count("\n"), left)
            yield line, block
            line += block.count("\n")
    if check:
        _check_separators(path, line - before.count("\n"), f"{before}{left}\n")
    yield line, "" if left == " #" else left


def _check_separators(path: str, first_line: int, text: str) -> None:
    if "," not in text and ";" not in text:
        return
    for pattern, fault, remedy in (
        (_DECIMAL_COMMA, "a comma inside a number", "Write numbers as in 1234.5."),
        (_EMPTY_CELL, "an empty cell", "Give each cell a number, or nan."),
    ):
        if found := pattern.search(text):
            line = first_line + text.count("\n", 0, found.start() + 1)
            start = text.rfind("\n", 0, found.start() + 1) + 1
            shown = text[max(start, found.start() - 10) : found.end() + 10].partition("\n")[0]
            cause = f'line {line}: "{one_line(shown, 40)}" seems to hold {fault}.'
            raise BadTensor(path, cause, remedy)


def _not_a_number(path: str, line: int, word: str) -> BadTensor:
    return BadTensor(
        path,
        f'line {line}: "{one_line(word, 30)}" is not a number, or is too large.',
        "Keep only numbers in the file, and start comments with #.",
    )


def _load(path: str, encoding: str, dtype: DType, count: int, resources: ExitStack) -> Storage:
    changed = BadTensor(path, "the file changed while it was being read.", "Compare again.")
    blocks = (_parse(path, line, block, dtype) for line, block in _blocks(path, encoding))
    return gathered(blocks, count * 8, resources, changed)


def _parse(path: str, first_line: int, block: str, dtype: DType) -> Array:
    number = float if dtype.kind == "float" else int
    try:
        return np.array(list(map(number, block.split())), dtype.numpy)
    except (ValueError, OverflowError):
        for line, text in enumerate(block.split("\n"), first_line):
            for word in text.split():
                try:
                    np.array(number(word), dtype.numpy)
                except (ValueError, OverflowError):
                    raise _not_a_number(path, line, word) from None
        raise
