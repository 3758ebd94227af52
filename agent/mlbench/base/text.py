"""Reads text files however they were saved, and makes untrusted text safe to show."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlbench.base import limits
from mlbench.base.errors import InputError, reraise_runner_fault

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_TERMINAL_CODES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Za-z]|[@-Z\\-_])"
)
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def guess_encoding(head: bytes) -> str:
    """The codec of a text file that starts with these bytes, of which 1 KiB is enough."""
    if {0, 0xFF}.isdisjoint(head[:2]):  # no mark or wide character: spare the library's loading
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    best = from_bytes(head, cp_isolation=["utf_8", *_WIDE], preemptive_behaviour=False).best()
    return best.encoding.replace("_", "-") if best and best.encoding in _WIDE else "utf-8-sig"


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data, size = bytearray(), os.fstat(file.fileno()).st_size
            while size <= limit and (block := file.read(limits.MIB)):
                data += block
                size = max(size, len(data))  # a pipe does not tell its size
    except OSError as error:
        reraise_runner_fault(error)
        raise InputError(f"{path}: {error.strerror or error}.", "Check the path.") from None
    if size > limit:
        raise InputError(
            f"{path} is larger than the limit of {format_size(limit)}.",
            "Check that it is the right file, or split it.",
        )
    return bytes(data)


def read_text(path: Path, limit: int) -> str:
    """The file's text with plain newlines, from UTF-8, UTF-16 or UTF-32."""
    data = read_bytes(path, limit)
    encoding = guess_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}:{line}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{encoding.removesuffix('-sig').upper()}.",
            "Save the file as UTF-8.",
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, limit: int = limits.JSON_BYTES, **hooks: Any) -> Any:
    try:
        return json.loads(read_text(path, limit), **hooks)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}.",
            "Write one JSON value and nothing after it; put JSON lines in a list."
            if error.msg == "Extra data"
            else "Check that the file was written to its end.",
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: the JSON is nested too deep, or a number is too long.") from None


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODES.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Drops terminal codes and spells out control characters. Newlines and tabs stay."""
    text = without_terminal_codes(text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int | None = None) -> str:
    line = printable(text).replace("\n", "\\n").replace("\t", " ")
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def all_of(names: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if names[1:] else "".join(names)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.{3 if size < 999.5 else 4}g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f}".removesuffix(".0") + " s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"
