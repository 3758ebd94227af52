"""Names of tensors, in messages."""

from collections.abc import Sequence

from mlbench.base.text import one_line

NAME_WIDTH = 120
_LISTED = 5


def listing(names: Sequence[str]) -> str:
    shown = ", ".join(one_line(name, NAME_WIDTH) for name in names[:_LISTED])
    return shown + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
