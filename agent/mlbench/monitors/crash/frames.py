"""The frames of a backtrace, as Android, the sanitizers and glibc print them."""

import posixpath
import re
from dataclasses import dataclass

_HEX = "[0-9a-f]{1,16}"
# With how far before the address its instruction lies: glibc prints where a call returns to.
_FORMS = (
    (re.compile(rf"#\d+ +pc (?P<address>{_HEX}) +(?P<file>\S+)"), 0),
    (re.compile(rf"#\d+ +0x{_HEX} .*\((?P<file>[^\s()]+)\+0x(?P<address>{_HEX})\)"), 0),
    (re.compile(rf"^\s*(?P<file>[^\s()]+)\(\+0x(?P<address>{_HEX})\) ?\[0x"), 1),
    (re.compile(rf"^\s*(?P<file>[^\s()]+)\(\S+\+0x{_HEX}\) ?\[0x(?P<address>)"), 0),
)
_BUILD_ID = re.compile(r"\(BuildId: ([0-9a-f]+)\)")
_SYSTEM = ("/system/", "/apex/", "/vendor/", "/lib/", "/lib64/", "/usr/")
_LONGEST_LINE = 1000


@dataclass(frozen=True)
class Frame:
    path: str
    address: int | None
    """As the file itself counts, wherever it was loaded."""
    build_id: str = ""

    @property
    def name(self) -> str:
        """A library that is loaded from its APK stands behind a `!`."""
        return posixpath.basename(self.path.rpartition("!")[2])

    @property
    def is_the_systems(self) -> bool:
        return self.path.startswith(_SYSTEM)


def frame_in(line: str) -> Frame | None:
    for form, step_back in _FORMS:
        if found := form.search(line[:_LONGEST_LINE]):
            build_id = _BUILD_ID.search(line)
            address = max(int(found["address"], 16) - step_back, 0) if found["address"] else None
            return Frame(found["file"], address, build_id[1] if build_id else "")
    return None
