"""Short facts that spare the next run some hashing, kept in the user's cache folder."""

import contextlib
import hashlib
import os
from pathlib import Path

from mlbench.base import limits
from mlbench.base.files import write_text

WORTH_STORING = 4 * limits.MIB
"""A smaller file is soon hashed again."""
_MOST_STORED = 2000


def recall(key: object) -> str:
    try:
        return _path(key).read_text()
    except (OSError, ValueError):
        return ""


def remember(key: object, text: str) -> None:
    record = _path(key)
    with contextlib.suppress(OSError):  # without a cache folder, files are hashed on every run
        write_text(record, text)
        if len(records := list(record.parent.iterdir())) > _MOST_STORED:
            for old in sorted(records, key=os.path.getmtime)[: _MOST_STORED // 2]:
                old.unlink()


def _path(key: object) -> Path:
    import platformdirs

    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:40]
    return platformdirs.user_cache_path("mlbench") / "digests" / name
