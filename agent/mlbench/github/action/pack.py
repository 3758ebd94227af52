"""Gathers the files of the artifact into a folder that upload-artifact can be trusted with.

That action follows links, refuses a whole upload for one odd name, and would take whatever else
the output folder holds. Pulled files can be links, and can have any name.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlsplit

from mlbench.base.files import link_or_copy
from mlbench.github.action import commands
from mlbench.github.settings import digest

_OWN = ("results.json", "junit.xml", "report.html", "summary.md", "cases")
_FORBIDDEN = re.compile(r'["*:<>?|\\\x00-\x1f\ud800-\udfff]')
_NAME_BYTES = 255


def pack(out: Path, folder: Path) -> list[str]:
    """Returns what was left out."""
    return [str(path.relative_to(out)) for own in _OWN for path in _add(out / own, folder)]


def _add(source: Path, folder: Path) -> Iterator[Path]:
    target = folder / _portable(source)
    try:
        if source.is_symlink():
            yield source
        elif source.is_dir():
            target.mkdir()
            for child in sorted(source.iterdir()):
                yield from _add(child, target)
        elif source.is_file() and os.access(source, os.R_OK):
            link_or_copy(source, target)
        elif source.exists():
            yield source
    except OSError:
        yield source


def _portable(source: Path) -> str:
    name = _FORBIDDEN.sub(lambda match: quote(os.fsencode(match[0])), source.name)
    if name != source.name and (
        len(name.encode()) > _NAME_BYTES or os.path.lexists(source.with_name(name))
    ):
        return f"{digest(source.name)}-{name[-60:]}"
    return name


def is_enterprise_server() -> bool:
    """By the rule of upload-artifact, whose version 4 and later refuse to run there."""
    host = urlsplit(os.environ.get("GITHUB_SERVER_URL", "")).hostname or "github.com"
    return host != "github.com" and not host.endswith((".ghe.com", ".localhost"))


def main(results: Path) -> None:
    folder = Path(tempfile.mkdtemp(prefix="mlbench-artifact-", dir=os.environ.get("RUNNER_TEMP")))
    if left_out := pack(results.parent, folder):
        names = ", ".join(left_out[:5]) + (", …" if left_out[5:] else "")
        commands.warn(f"The artifact leaves out links and unreadable files: {names}")
    if enterprise := is_enterprise_server():
        message = (
            "No artifact was uploaded: GitHub Enterprise Server takes only upload-artifact v3. "
            "Add a step that gives it the outputs `artifact` and `artifact-path`."
        )
        commands.emit(commands.command("notice", message, title="mlbench"))
    commands.set_outputs({"path": str(folder), "upload": str(not enterprise).lower()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
