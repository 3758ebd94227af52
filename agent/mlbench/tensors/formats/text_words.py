"""Cuts text of any size into blocks of whole numbers, and refuses what could be misread."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlbench.base.text import one_line
from mlbench.tensors.dtypes import DType
from mlbench.tensors.formats.text_frame import (
    CLOSING,
    CLOSING_STARTS,
    Frame,
)
from mlbench.tensors.tensor import Array, BadTensor

_BLOCK = 1 << 16
_LONGEST_NUMBER = 1024
SEPARATORS = str.maketrans(',;[]"\t\xa0−', "       -")
COMMENT = re.compile(r"#(?<!\S#)(?!N/A|[A-Z/0]+[!?]).*")  # not 1.#INF, nor a sheet's #NUM!

# With commas as separators 0,05 would equal 0,5, and 1,,3 would equal 1,3, so both are refused.
_DECIMAL_COMMA = re.compile(
    r"""\d,\d[-+.\deE]*[ \t\xa0;"]*(?:;|[ \t\xa0][-+\d])  # beside another separator
    | (?:;[ \t]*|\d[ \t\xa0]+|")[-+]?[.\d]+,\d
    | \d,0\d | \n-0,\d+[ \t]*\n                           # as no whole number is written""",
    re.VERBOSE,
)
_EMPTY_CELL = re.compile(r'[\n,;][ \t]*(?:"")?[,;][ \t"]*[-+.\w]')
_CONTEXT = 80
_SPELLED = re.compile(r"np\.\w+\(([^()\s]+)\)|\b(?:[Tt]rue|[Ff]alse)\b")


class Source(NamedTuple):
    path: str
    encoding: str
    frame: Frame


def as_numbers(block: str) -> str:
    return _SPELLED.sub(_number, block) if any(end in block for end in ("ue", "se", ")")) else block


def _number(found: re.Match[str]) -> str:
    return found[1] or ("1" if found[0].lower() == "true" else "0")


def _texts(source: Source) -> Iterator[str]:
    """What lies inside the frame, a block at a time."""
    with open(source.path, encoding=source.encoding, errors="replace") as stream:
        stream.read(source.frame.skipped)
        while text := stream.read(_BLOCK):
            if "#" in text[-_CONTEXT:]:  # what follows tells whether it starts a comment
                text += stream.read(_CONTEXT)
            if source.frame.printed:
                text += stream.readline(_LONGEST_NUMBER)
                if closing := CLOSING_STARTS.search(text):
                    yield text[: closing.start()]
                    if CLOSING.fullmatch(text[closing.start() :] + stream.read(_LONGEST_NUMBER)):
                        return
                    cause = "more follows the printed tensor."
                    raise BadTensor(source.path, cause, "Print one tensor to each file.")
            yield text


def blocks(source: Source, *, check: bool = False) -> Iterator[tuple[int, str, str]]:
    """Pieces of whole numbers: each one's first line, its text, and that with only white space."""
    path, line, left, before = source.path, source.frame.first_line, "", "\n"
    for text in _texts(source):
        written = left + text
        ends_in_comment = COMMENT.search(written, written.rfind("\n") + 1)
        written = COMMENT.sub("", written)
        block = written.translate(SEPARATORS)
        cut = len(block) if ends_in_comment else max(block.rfind(" "), block.rfind("\n")) + 1
        if check:
            _check_separators(path, line - before.count("\n"), before + written)
            before = (before + written[:cut])[-_CONTEXT:]
        block, left = block[:cut], " #" if ends_in_comment else block[cut:]
        if len(left) > _LONGEST_NUMBER:
            raise _not_a_number(path, line + block.count("\n"), left)
        yield line, written[:cut], block
        line += block.count("\n")
    if check:
        _check_separators(path, line - before.count("\n"), f"{before}{left}\n")
    left = "" if left == " #" else left
    yield line, left, left


def _check_separators(path: str, first_line: int, text: str) -> None:
    if "..." in text or "…" in text:
        line = first_line + re.split(r"\.\.\.|…", text)[0].count("\n")
        raise BadTensor(
            path,
            f'line {line}: "..." stands for values that were not printed.',
            "Save it with numpy.save, or raise `threshold` in set_printoptions.",
        )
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


def parse(path: str, first_line: int, block: str, dtype: DType) -> Array:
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
