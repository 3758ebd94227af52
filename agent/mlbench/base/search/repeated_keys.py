"""Remembers where JSON repeats a key, so that a query does not judge the last value alone."""

from collections import OrderedDict
from typing import Any


def noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The `object_pairs_hook` for JSON that is to be queried."""
    if len(last := dict(pairs)) == len(pairs):
        return last
    marked = OrderedDict(last)  # jmespath takes no subclass of dict but this, which holds a note
    vars(marked)["repeated"] = overwritten(pairs, last)
    return marked


def overwritten(pairs: list[tuple[str, Any]], last: dict[str, Any]) -> list[str]:
    """The keys that lose a value when `pairs` become the dict `last`."""
    return [key for key, value in pairs if value not in [last[key]]]


def refuse_repeats(value: Any, key: str | None = None) -> None:
    """With no `key`, all of the object's values are read."""
    if found := [each for each in getattr(value, "repeated", ()) if key in (None, each)]:
        raise ValueError(f'one object gives the key "{found[0]}" several values')
