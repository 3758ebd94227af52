"""Takes the programs and libraries out of a release archive. The recipe runs this as a step.

    python -m mlbench.runtimes.mindspore_lite.unpack ARCHIVES PART...

Each part, `runtime` or `converter`, becomes a flat folder here. Files are written under their last
name alone and links become copies, so nothing in an archive can reach outside those folders.
"""

import gzip
import posixpath
import re
import shutil
import sys
import tarfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.base.limits import MIB
from mlbench.base.text import format_size, one_line, plural
from mlbench.runtimes.mindspore_lite import limits

_QUANT_FLAGS_FILE = "weight_quant.flags"
_QUANT_CONFIG_FILE = "weight_quant.cfg"
_QUANT_FLAGS = "--quantType=WeightQuant --bitNum=8 --quantWeightSize=0 --quantWeightChannel=0"
_QUANT_CONFIG = """\
[common_quant_param]
quant_type=WEIGHT_QUANT
bit_num=8
min_quant_weight_size=0
min_quant_weight_channel=0
"""
_PROGRAMS = {"runtime": "benchmark_train", "converter": "converter_lite"}
_LIBRARY = re.compile(r"[^/]+\.so(\.[\w.]+)?")
_MOST_LINKS = 40


def unpack(archive: Path, parts: Collection[str], destination: Path) -> dict[str, list[str]]:
    """The names of the files of each part."""
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            written, links = _write_files(tar, parts, destination)
            while stream.read(MIB):  # the checksum comes last
                if stream.tell() > limits.RELEASE_BYTES:
                    raise _too_large()
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is not a whole .tar.gz file: {error}.", "Fetch it again.") from None
    for name in links:
        if (path := _place_of(name, parts, destination)) and not path.exists():
            path.parent.mkdir(exist_ok=True)
            shutil.copy(_follow(name, links, written), path)
    for part in parts:
        if not (destination / part / _PROGRAMS[part]).is_file():
            raise InputError(f"holds no {_PROGRAMS[part]}.", "Use a release built for training.")
    if "converter" in parts:
        _write_quant_flags(archive.name, destination / "converter")
        _write_fusion_flags(destination / "converter")
    return {part: sorted(path.name for path in (destination / part).iterdir()) for part in parts}


def _write_files(
    tar: tarfile.TarFile, parts: Collection[str], destination: Path
) -> tuple[dict[str, Path], dict[str, str]]:
    """Where each member went, and where each link points."""
    written: dict[str, Path] = {}
    links: dict[str, str] = {}
    ranks: dict[Path, tuple[bool, int]] = {}
    for name, member in _members(tar):
        if member.issym() or member.islnk():
            start = posixpath.dirname(name) if member.issym() else ""
            links[name] = posixpath.normpath(posixpath.join(start, member.linkname))
        elif member.isfile() and (path := _place_of(name, parts, destination)):
            written[name] = path
            # Of two libraries with one name, the one for training wins, then the shallower.
            rank = ("train" not in name.split("/"), name.count("/"))
            if rank <= ranks.get(path, rank) and (content := tar.extractfile(member)):
                ranks[path] = rank
                path.parent.mkdir(exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file, MIB)
                path.chmod(0o755)
    return written, links


def _members(tar: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    size = 0
    for count, member in enumerate(tar, start=1):
        size += member.size
        if size > limits.RELEASE_BYTES or count > limits.RELEASE_ENTRIES:
            raise _too_large()
        name = posixpath.normpath(member.name)
        if name.startswith("/") or name.split("/")[0] == "..":
            raise InputError(
                f'holds "{member.name}", which lies outside it.', "Check where it came from."
            )
        yield name, member


def _too_large() -> InputError:
    return InputError(
        f"unpacks to more than the limit of {format_size(limits.RELEASE_BYTES)} "
        f"or {limits.RELEASE_ENTRIES:,} entries.",
        "Check that it is a release.",
    )


def _place_of(name: str, parts: Collection[str], destination: Path) -> Path | None:
    *folders, file = name.split("/")
    part = "converter" if "converter" in folders or file == "converter_lite" else "runtime"
    other_tool = part == "runtime" and "tools" in folders and _PROGRAMS[part] not in folders
    wanted = file == _PROGRAMS[part] or (_LIBRARY.fullmatch(file) and not other_tool)
    return destination / part / file if wanted and part in parts else None


def _follow(link: str, links: dict[str, str], written: dict[str, Path]) -> Path:
    name = link
    for _ in range(_MOST_LINKS):
        name = links.get(name, name)
    if name not in written:
        raise InputError(
            f'holds the link "{link}" to "{name}", which is not one of its libraries.',
            "Pack the file itself.",
        )
    return written[name]


def _write_quant_flags(archive_name: str, folder: Path) -> None:
    """Flags up to 1.3 and a config file from 1.6. In between, the converter's own text tells."""
    numbers = re.match(r"mindspore-lite-(\d+)\.(\d+)", archive_name)
    version = (int(numbers[1]), int(numbers[2])) if numbers else (1, 4)
    takes_flags = version < (1, 4) or (
        version < (1, 6) and b"quantWeightSize" in (folder / "converter_lite").read_bytes()
    )
    if not takes_flags:
        (folder / _QUANT_CONFIG_FILE).write_text(_QUANT_CONFIG, encoding="utf-8")
    flags = _QUANT_FLAGS if takes_flags else f"--configFile={folder.name}/{_QUANT_CONFIG_FILE}"
    (folder / _QUANT_FLAGS_FILE).write_text(f"{flags}\n", encoding="utf-8")


def _write_fusion_flags(folder: Path) -> None:
    """A converter that has dropped the flag still calls `SetNoFusion`, which must not count."""
    has_flag = re.search(rb"NoFusion(?<![SG]etNoFusion)", (folder / "converter_lite").read_bytes())
    flags = "--NoFusion=true" if has_flag else "--optimize=none"
    (folder / "no_fusion.flags").write_text(f"{flags}\n", encoding="utf-8")


def main(folder: str, *parts: str) -> int:
    archives = sorted(Path(folder).iterdir())
    if len(archives) > 1:
        archives = [archive for archive in archives if "-train-" in archive.name] or archives
    try:
        if len(archives) > 1:
            raise InputError("is one of several releases in its folder.", "Keep the one to test.")
        contents = unpack(archives[0], parts, Path())
    except InputError as error:
        print(one_line(f"{archives[0].name} {error}"), file=sys.stderr)
        return error.exit_code
    for part, names in contents.items():
        print(one_line(f"{part}: {plural(len(names), 'file')}: {', '.join(names)}"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
