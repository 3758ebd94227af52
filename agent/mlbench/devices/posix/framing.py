"""Finds our own messages in a stream that also carries a command's output."""

from collections.abc import Iterator

_LONGEST_MARK = 200


class MarkSplitter:
    """A mark is a random prefix, some words and a newline. It may start anywhere."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix.encode()
        self._held = b""

    def split(self, data: bytes) -> Iterator[bytes | list[str]]:
        """Gives output as bytes, and each mark as its words."""
        data, self._held = self._held + data, b""
        while (start := data.find(self._prefix)) >= 0:
            end = data.find(b"\n", start, start + _LONGEST_MARK)
            if end < 0 and len(data) - start < _LONGEST_MARK:
                break
            if end < 0:  # the prefix alone, in output
                yield data[: start + 1]
                data = data[start + 1 :]
                continue
            if start:
                yield data[:start]
            yield data[start + len(self._prefix) : end].decode(errors="replace").split() or [""]
            data = data[end + 1 :]
        else:
            start = data.rfind(self._prefix[:1], -len(self._prefix))
            if start < 0 or not self._prefix.startswith(data[start:]):
                start = len(data)
        self._held = data[start:]
        if start:
            yield data[:start]

    def flush(self) -> bytes:
        """What was held back in case a mark began there."""
        held, self._held = self._held, b""
        return held
