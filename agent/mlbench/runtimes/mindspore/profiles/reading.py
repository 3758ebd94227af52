"""Reads a device's text, CSV and JSON files in bounded memory, and names the line at fault."""

import csv
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from mlbench.base import limits as base_limits
from mlbench.base.errors import InputError
from mlbench.base.text import format_size, guess_encoding, one_line, read_json
from mlbench.runtimes.mindspore import limits

M = TypeVar("M", bound=BaseModel)
_LONGEST_TIME = 1e30  # so that no sum of times overflows
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class ProfileFile:
    folder: Path
    name: str
    """Relative to the work folder, which is how messages call it."""

    def fault(self, problem: str, line: int | None = None) -> InputError:
        place = f"{self.name}:{line}" if line else self.name
        return InputError(one_line(f"{place}: {problem}.", 500))

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        path = self.folder / self.name
        if path.stat().st_size > limits.PROFILE_BYTES:
            raise self.fault(f"larger than the limit of {format_size(limits.PROFILE_BYTES)}")
        with path.open("rb") as file:
            encoding = guess_encoding(file.read(4))
        try:
            with path.open(encoding=encoding) as text:
                yield text
        except UnicodeError:
            raise self.fault("not text") from None

    def lines(self) -> Iterator[str]:
        with self._opened() as file:
            for number, line in enumerate(
                iter(lambda: file.readline(base_limits.JSON_BYTES), ""), 1
            ):
                if "\0" in line:
                    raise self.fault("not text: it holds a zero byte", number)
                yield line

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each CSV row that is not blank, with its line."""
        reader = csv.reader(self.lines(), strict=True)
        try:
            for row in reader:
                if any(cell.strip() for cell in row):
                    yield reader.line_num, [cell.strip() for cell in row]
        except csv.Error as error:
            raise self.fault(f"not valid CSV: {error}", reader.line_num) from None

    def table(self, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
        """Rows by column name, since releases add and move columns."""
        rows = self.rows()
        line, header = next(rows, (1, []))
        if missing := [column for column in columns if column not in header]:
            raise self.fault(f'the header has no column "{missing[0]}"', line)
        for line, row in rows:
            if len(row) != len(header):
                raise self.fault(f"{len(row)} cells under a header of {len(header)}", line)
            yield line, dict(zip(header, row, strict=True))

    def time(self, value: Any, what: str, line: int | None = None) -> float:
        """A time, which may be written as text."""
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not 0 <= number < _LONGEST_TIME:
            raise self.fault(f'{what} is "{one_line(str(value), 40)}", not a time', line)
        return number

    def json(self) -> Any:
        path = self.folder / self.name
        try:
            return read_json(path)
        except InputError as error:
            raise InputError(error.message.replace(str(path), one_line(self.name))) from None

    def model(self, kind: type[M]) -> M:
        try:
            return kind.model_validate(self.json())
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the top level"
            problem = "should be an object" if first["type"] == "model_type" else first["msg"]
            raise self.fault(f"{place}: {problem[0].lower()}{problem[1:]}") from None

    def is_array(self) -> bool:
        with self._opened() as file:
            return file.read(base_limits.KIB).lstrip().startswith("[")

    def items(self) -> Iterator[Any]:
        """The items of a JSON array, one at a time: a trace can be larger than memory."""
        with self._opened() as file:
            stream = _JsonStream(file)
            try:
                stream.take("[")
                more = stream.peek() != "]" or not stream.take("]")
                while more:
                    yield stream.value()
                    more = stream.take(",]") == ","
                if stream.peek():
                    raise ValueError("text follows the array")
            except UnicodeError:
                raise
            except (ValueError, RecursionError) as error:
                reason = error.msg if isinstance(error, json.JSONDecodeError) else error
                raise self.fault(f"not a whole JSON array: {reason}") from None


class _JsonStream:
    """A window on a file that always holds the next value, up to the size of a log line."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._decode = json.JSONDecoder().raw_decode
        self._text = ""
        self._at = 0
        self._ended = False

    def peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._ended or len(self._text) - self._at >= base_limits.LOG_LINE_BYTES:
                return self._text[self._at : self._at + 1]
            more = self._file.read(2 * base_limits.LOG_LINE_BYTES)
            self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more

    def take(self, signs: str) -> str:
        sign = self.peek()
        if not sign:
            raise ValueError("the file ends early")
        if sign not in signs:
            raise ValueError(f"found {sign} in place of {' or '.join(signs)}")
        self._at += 1
        return sign

    def value(self) -> Any:
        self.peek()
        value, self._at = self._decode(self._text, self._at)
        return value
