"""Reads a device's text, CSV and JSON files in bounded memory, and names the line at fault."""

import csv
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, repeat
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from mlbench.base import limits as base_limits
from mlbench.base.errors import InputError
from mlbench.base.text import format_size, guess_encoding, one_line, read_json
from mlbench.runtimes.mindspore import limits

M = TypeVar("M", bound=BaseModel)
_LONGEST_TIME = 1e30  # so that no sum of times overflows
_DEPTH_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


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
            encoding = guess_encoding(file.read(base_limits.KIB))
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
        import ijson

        if not self.is_array():
            raise self.fault("not a whole JSON array: it does not begin with [")
        with self._opened() as file:
            utf8 = SimpleNamespace(read=lambda size: file.read(size).encode())
            try:
                # The depth comes first, because `items` needs memory for its square.
                events = map(itemgetter(0), ijson.basic_parse(utf8))
                if max(accumulate(map(_DEPTH_STEPS.get, events, repeat(0)))) > limits.PROFILE_DEPTH:
                    raise self.fault(f"nested deeper than the limit of {limits.PROFILE_DEPTH}")
                file.seek(0)
                yield from ijson.items(utf8, "item")
            except (ijson.JSONError, ArithmeticError) as error:
                reason = str(error).partition("\n")[0].rstrip(".")
                reason = "the file ends early" if "premature EOF" in reason else reason
                raise self.fault(f"not a whole JSON array: {reason}") from None
