"""The host files that a case needs."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mlbench.base import globs
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.network.urls import file_name_of
from mlbench.base.shell import quote
from mlbench.devices.protocol import Push
from mlbench.manifest.mistakes import Mistake
from mlbench.manifest.model import Stage
from mlbench.manifest.push import PushSpec
from mlbench.plan.case import Case
from mlbench.results.folder import CASES, NEEDS

_PATH_GOES_ON = r"""(?![\w.-])([^\s'"`;:,|&<>()$*?\[\\]*)"""


class PushError(InputError):
    def __init__(self, index: int, message: str, remedy: str) -> None:
        super().__init__(message, remedy)
        self.index = index


def pushes_of(spec: Stage, root: Path, downloads: Path) -> list[Push]:
    """`downloads` is the folder in which each download lies under its digest."""
    pushes, errors = _resolved(spec, root, None, downloads)
    if errors:
        raise errors[0]
    return pushes


def _resolved(
    spec: Stage, root: Path, made_in: Path | None, downloads: Path = Path()
) -> tuple[list[Push], list[PushError]]:
    """Sources under `made_in` are left out: earlier stages have yet to make them."""
    pushes: list[Push] = []
    errors: list[PushError] = []
    taken: dict[str, Path] = {}
    urls = {downloads / entry.sha256: entry.origin for entry in spec.push if entry.sha256}
    for index, entry in enumerate(spec.push):
        if made_in and _is_made(entry.source, made_in):
            continue
        found = [_download(entry, downloads)] if entry.url else _pushes(entry, root)
        if not found and not entry.optional:
            message = f'the push source "{entry.source}" does not exist.'
            errors.append(PushError(index, message, _remedy(root / entry.source)))
        for push in found:
            other = taken.setdefault(push.to, push.source)
            if other is push.source or (other.is_dir() and push.source.is_dir()):
                pushes.append(push)
            elif other != push.source:
                first, second = (urls.get(each, each) for each in (other, push.source))
                message = f'{first} and {second} would both land as "{push.to}".'
                errors.append(PushError(index, message, "Rename one with {from: …, to: …}."))
    return pushes, errors


def _is_made(path: str, out: Path) -> bool:
    return path.startswith((f"{out}/{CASES}/", f"{out}/{NEEDS}/"))


def _download(entry: PushSpec, downloads: Path) -> Push:
    name = file_name_of(entry.url or "") if entry.lands_in_folder else ""
    to = posixpath.normpath(posixpath.join(entry.to or "", name))
    return Push(downloads / str(entry.sha256), to)


def _pushes(entry: PushSpec, root: Path) -> list[Push]:
    pattern = root / entry.source
    sources = globs.on_host(pattern)
    into_folder = entry.to is None or entry.to.endswith("/") or sources != [pattern]
    pushes = []
    for source in sources:
        name = os.path.basename(os.path.normpath(source))
        as_named = entry.to and not into_folder and (entry.to != "." or source.is_dir())
        to = entry.to if as_named else posixpath.join(entry.to or "", name)
        pushes.append(Push(source, posixpath.normpath(to or name)))
    return pushes


def _remedy(path: Path) -> str:
    if path.parent.is_dir() and not glob.has_magic(path.name):
        hint = did_you_mean(path.name, os.listdir(path.parent)[:200])
        if hint.startswith("Did"):
            return hint
    return (
        "Paths start at the manifest's folder. If an earlier stage makes it, `pull` it there "
        "and use ${{ needs.STAGE.dir }}."
    )


def named_paths(spec: Stage, folders: Sequence[Path]) -> Iterator[Path]:
    """What the command reads in these host folders, without pushing it."""
    scripts = [spec.run, spec.setup]
    for folder in folders:
        scripts = [_spelled_out(script, str(folder)) for script in scripts]
    text = "\n".join([*scripts, *spec.env.values()])
    starts = "|".join(re.escape(str(folder)) for folder in folders)
    for match in re.finditer(rf"""(>\s*["']?)?({starts}){_PATH_GOES_ON}""", text):
        if not match[1]:  # what it is redirected to is no input
            yield Path(match[2] + match[3])


def _spelled_out(script: str, folder: str) -> str:
    """A folder with a space or the like in its name reaches a script through a variable."""
    if not (assigned := re.search(rf"(\w+)={re.escape(quote(folder))}; ", script)):
        return script
    use = f"${{{assigned[1]}}}"
    return script.replace(assigned[0], "", 1).replace(f'"{use}"', folder).replace(use, folder)


def missing_inputs(
    cases: Iterable[Case], root: Path, out: Path, expected_too: bool = True
) -> list[Mistake]:
    """What would keep these cases from running. A skipped case needs nothing."""
    mistakes: list[Mistake] = []
    seen: dict[tuple[PushSpec, ...], list[PushError]] = {}
    for case in cases:
        if case.spec.skip:
            continue
        mistakes += case.unset
        for spec in filter(None, (case.spec, case.base)):
            if (entries := tuple(spec.push)) not in seen:
                seen[entries] = _resolved(spec, root, out)[1]
            mistakes += [
                Mistake(case.source.place("push", error.index), str(error))
                for error in seen[entries]
                if "${{" not in spec.push[error.index].source
            ]
            if expected_too and not case.needs:  # else an earlier stage may write them
                mistakes += _missing_expected(case, spec, root)
    return mistakes


def _missing_expected(case: Case, spec: Stage, root: Path) -> list[Mistake]:
    return [
        Mistake(
            case.source.place("checks", index, kind, key),
            f'"{key}" names "{path}", which does not exist. Paths start at the manifest\'s folder'
            + ("; `mlbench run --update-expected` writes it." if key == "expected" else "."),
        )
        for index, (kind, check) in enumerate(spec.each_check())
        for key, path in check.host_paths().items()
        if "${{" not in path and not (root / path).exists()
    ]
