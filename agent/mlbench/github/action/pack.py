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

from mlbench.base.errors import InputError
from mlbench.base.files import link_or_copy
from mlbench.github.action import commands
from mlbench.github.settings import digest
from mlbench.results.secrets import INTERMEDIATE, WITHHELD, is_log, mark_of
from mlbench.results.store import read_results

_OWN = ("results.json", "junit.xml", "report.html", "summary.md", "cases")
_FORBIDDEN = re.compile(r'["*:<>?|\\\x00-\x1f\ud800-\udfff]')
_NAME_BYTES = 255


def pack(out: Path, folder: Path) -> list[str]:
    """Returns the links and unreadable files that were left out."""
    withheld = set(_withheld(out))
    left_out = (path for own in _OWN for path in _add(out / own, folder, withheld))
    return [str(path.relative_to(out)) for path in left_out]


def _withheld(out: Path) -> Iterator[Path]:
    """Files for later stages, files with a secret, and those that a killed run did not search."""
    try:
        searched = {out / case.dir for case in read_results(out).cases}
    except InputError:
        searched = None
    for case in (out / "cases").glob("*"):
        if searched is not None and case not in searched:
            yield from (path for path in case.glob("*") if not is_log(path.name))
        elif lists := [case / name for name in (WITHHELD, INTERMEDIATE) if (case / name).is_file()]:
            marks = {mark for each in lists for mark in each.read_text("ascii", "replace").split()}
            marks |= {mark_of(each.name) for each in lists}
            yield from (p for p in case.rglob("*") if mark_of(str(p.relative_to(case))) in marks)


def _add(source: Path, folder: Path, withheld: set[Path]) -> Iterator[Path]:
    if source in withheld:
        return
    target = folder / _portable(source)
    try:
        if source.is_symlink():
            yield source
        elif source.is_dir():
            target.mkdir()
            for child in sorted(source.iterdir()):
                yield from _add(child, target, withheld)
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
    if cases := sorted(marks.parent.name for marks in results.parent.glob(f"cases/*/{WITHHELD}")):
        commands.warn(f"The artifact leaves out files that hold a secret, of: {', '.join(cases)}")
    if enterprise := is_enterprise_server():
        message = (
            "No artifact was uploaded: GitHub Enterprise Server takes only upload-artifact v3. "
            "Add a step that gives it the outputs `artifact` and `artifact-path`."
        )
        commands.emit(commands.command("notice", message, title="mlbench"))
    commands.set_outputs({"path": str(folder), "upload": str(not enterprise).lower()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
