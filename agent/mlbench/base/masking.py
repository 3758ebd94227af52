"""Finds secret values in text and bytes, in the forms that programs print them in."""

import json
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

MASK = "***"
SHORTEST = 6
"""Masking a shorter value would wreck ordinary text."""

# Passed over inside a secret: `base64` wraps its lines, and UTF-16 pads ASCII with NULs.
_GAPS = b"\r\n\0"
# So is a colour, which `grep --color` puts around the part that it found.
_COLOUR = rb"\x1b\[[0-9;:]{0,40}[mK]"
_COLOUR_BYTES = 256
_WRAPPED_LINE = re.compile(rb"[A-Za-z0-9+/]{60}\r?\n\Z")
_GAP_IN_JSON = r"\\([nr]|u0000|u001b\[[0-9;:]*[mK])"
_CUT_MARK = r"…|\.\.\."
_LONGEST_NAME = 100  # a text this short, with no such mark, is whole
_ESCAPES = (
    {"&": "&amp;", "<": "&lt;", ">": "&gt;"},
    *(
        {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": apostrophe}
        for apostrophe in ("'", "&apos;", "&#39;", "&#x27;")
    ),
    *({"'": in_shell} for in_shell in ("'\\''", "'\"'\"'")),
)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _written_forms(value: str) -> Iterator[str]:
    yield value
    yield repr(value)[1:-1]
    yield from (value.translate(str.maketrans(table)) for table in _ESCAPES)
    for in_json in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
        yield from (in_json, in_json.replace("/", "\\/"))
    for in_url in (quote(_bytes(value)), quote(_bytes(value), ""), quote_plus(_bytes(value))):
        yield from (in_url, re.sub("%..", lambda code: code[0].lower(), in_url))


def _forms(value: str) -> Iterator[bytes]:
    yield from map(_bytes, _written_forms(value))
    yield value.encode("utf-16-le", "surrogatepass")
    yield value.encode(errors="surrogateescape")
    yield from (_bytes(line.strip()) for line in value.splitlines())
    for before, mixed in enumerate((0, 2, 3)):  # `mixed` characters also depend on what precedes
        data = bytes(before) + _bytes(value)
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(data)[mixed : len(data) * 4 // 3]


@lru_cache(maxsize=1024)
def _with_gaps(form: bytes, coloured: bool) -> re.Pattern[bytes]:
    gap = rb"(?:[\r\n\x00]|%b){0,4}" % _COLOUR if coloured else rb"[\r\n\x00]{0,4}"
    return re.compile(gap.join(re.escape(bytes([byte])) for byte in form))


class Masker:
    def __init__(self, values: Iterable[str]) -> None:
        self._values = list(values)
        forms = {form.translate(None, _GAPS) for value in self._values for form in _forms(value)}
        self._forms = [form for form in forms if len(form) >= SHORTEST]
        self.reach = max((3 * len(form) + _COLOUR_BYTES for form in self._forms), default=0)
        """The most bytes that one secret takes, with its gaps."""
        self._first_lines = tuple(
            _bytes(value[: end.end()])
            for value in self._values
            for end in re.finditer("\n(?!$)", value)
        )

    def __bool__(self) -> bool:
        return bool(self._forms)

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """Where secrets stand, in order. Those that overlap are one span."""
        flat = data.translate(None, _GAPS) if self._forms else b""
        if coloured := b"\x1b[" in flat:
            flat += re.sub(_COLOUR, b"", flat)  # both, as a secret may start with a code's "m"
        present = (form for form in self._forms if form in flat)  # far quicker than a pattern
        patterns = (_with_gaps(form, coloured) for form in present)
        found = sorted(hit.span() for pattern in patterns for hit in pattern.finditer(data))
        joined: list[tuple[int, int]] = []
        for start, end in found:
            if joined and start < joined[-1][1]:
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return joined

    def may_go_on(self, data: bytes, end: int) -> bool:
        """Whether a secret could run on from the line that stops at `end` into the next."""
        wrapped = self._forms and _WRAPPED_LINE.search(data, max(end - 62, 0), end)
        return bool(wrapped) or data.endswith(self._first_lines, 0, end)

    def text(self, text: str) -> str:
        """Also masks the part of a secret that is left where the text was cut short."""
        if not self._forms:
            return text
        data = _bytes(text)
        if spans := self.spans(data):
            text = hidden(data, spans).decode(errors="surrogatepass")
        if not self._has_an_end(text):
            return text
        pieces = re.split(f"({_CUT_MARK})", text)
        if len(pieces) == 1 and len(text) < _LONGEST_NAME:
            return text
        return "".join(map(self._without_parts, pieces))

    def notices(self, text: str) -> bool:
        """Whether this JSON may hold a string that `text` would change."""
        return bool(self._forms) and (
            bool(self.spans(_bytes(text)))
            or any(json.dumps(end, ensure_ascii=False)[1:-1] in text for end in self._ends())
            or bool(self.spans(_bytes(re.sub(_GAP_IN_JSON, "", text).replace("\\\\", "\\"))))
        )

    def _ends(self) -> Iterator[str]:
        return (end for value in self._values for end in (value[:SHORTEST], value[-SHORTEST:]))

    def _has_an_end(self, text: str) -> bool:
        return any(end in text for end in self._ends())

    def _without_parts(self, piece: str) -> str:
        for value in self._values:
            sizes = range(min(len(value), len(piece)), SHORTEST - 1, -1)
            if size := next((size for size in sizes if piece.endswith(value[:size])), 0):
                piece = piece[:-size] + MASK
            if size := next((size for size in sizes if piece.startswith(value[-size:])), 0):
                piece = MASK + piece[size:]
        return piece


def hidden(data: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    kept, at = [], 0
    for start, end in spans:
        kept.append(data[at:start])
        at = end
    return MASK.encode().join([*kept, data[at:]])
