"""Reads `models_ms_train.cfg`: a model on each line, then its options in any order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

from mlbench.base import limits as base_limits
from mlbench.base.errors import InputError
from mlbench.base.text import one_line, read_text
from mlbench.runtimes.mindspore_lite import limits

_FLAGS = ("weight_quant", "fp16", "vb", "noarm32", "transfer", "expression", "code_example")
_WITH_VALUE = ("loss_name", "inputShapes")
_KEYWORDS = {keyword.lower(): keyword for keyword in (*_FLAGS, *_WITH_VALUE)}
_NAME = re.compile(r"\w[\w.+@-]{0,150}")
_LIMIT = re.compile(r"(\d{1,9}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_LIKE_A_NUMBER = re.compile(r"\W*\d")
_SHAPES = re.compile(r"\d+(,\d+)*(:\d+(,\d+)*)*", re.ASCII)


@dataclass(frozen=True)
class Entry:
    line: int
    name: str
    flags: tuple[str, ...] = ()
    limit: str | None = None
    """The accuracy limit in percent, as written."""
    loss_name: str | None = None
    input_shapes: str | None = None
    ignored: tuple[str, ...] = ()
    """Words that mean nothing. MindSpore's script passes over them too."""


def read_model_list(path: Path) -> list[Entry]:
    entries = []
    for number, line in enumerate(
        read_text(path, base_limits.LIST_FILE_BYTES).split("\n"), start=1
    ):
        # Lists that were joined with `cat` have a byte order mark inside.
        words = list(takewhile(lambda word: word[0] != "#", line.replace("\ufeff", "").split()))
        if not words:
            continue
        try:
            entries.append(_entry(number, words[0], iter(words[1:])))
        except ValueError as error:
            raise InputError(f"{path}:{number}: {one_line(str(error), 400)}") from None
        if len(entries) > limits.TRAIN_LIST_ENTRIES:
            raise InputError(
                f"{path} has more than the limit of {limits.TRAIN_LIST_ENTRIES:,} entries.",
                "Split it over several stages.",
            )
    return entries


def _entry(line: int, name: str, words: Iterator[str]) -> Entry:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f'"{name}" is not the name of a model. '
            "Use letters, digits and _ . + -, with spaces before the options."
        )
    flags: set[str] = set()
    values: dict[str, str] = {}
    ignored = []
    for word in words:
        if word in _FLAGS:
            flags.add(word)
        elif word in _WITH_VALUE:
            _set_once(values, word, _value_of(word, next(words, "")))
        elif _LIMIT.fullmatch(word):
            _set_once(values, "the accuracy limit", word)
        else:
            _refuse_if_meant_as_option(word)
            ignored.append(word)
    if {"transfer", "expression"} <= flags:
        raise ValueError('"transfer" and "expression" name different model files. Keep one.')
    return Entry(
        line,
        name,
        tuple(flag for flag in _FLAGS if flag in flags),
        values.get("the accuracy limit"),
        values.get("loss_name"),
        values.get("inputShapes"),
        tuple(ignored),
    )


def _set_once(values: dict[str, str], key: str, value: str) -> None:
    if values.setdefault(key, value) != value:
        raise ValueError(f"{key} is given as both {values[key]} and {value}. Keep one.")


def _value_of(keyword: str, value: str) -> str:
    if not value or value in _KEYWORDS.values():
        raise ValueError(f'"{keyword}" needs a value. Write it after a space.')
    if keyword == "inputShapes" and not _SHAPES.fullmatch(value):
        raise ValueError(f'"{value}" is not a list of shapes. Write a form such as 16,10:16,1.')
    return value


def _refuse_if_meant_as_option(word: str) -> None:
    """To pass over a mistyped option would test another model, or to another limit."""
    if _LIKE_A_NUMBER.match(word):
        raise ValueError(f'"{word}" is not an accuracy limit. Write percent as in 0.5 or 2.')
    first_part = re.split(r"[=:,;#]", word.lower())[0]
    if near := get_close_matches(first_part[:100], _KEYWORDS, n=1, cutoff=0.7):
        raise ValueError(f'"{word}" is not an option. Did you mean "{_KEYWORDS[near[0]]}"?')
