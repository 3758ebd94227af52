"""The one place where text is quoted for a shell."""

import shlex
from collections.abc import Iterable


def quote(text: str) -> str:
    """One word for mksh, busybox, dash and bash, whatever the text holds."""
    return shlex.quote(text)


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))
