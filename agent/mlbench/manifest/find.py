"""Finds a manifest or lab file under the names that people give it."""

from pathlib import Path

from mlbench.base.errors import InputError

DEFAULT_MANIFEST = "mlbench.yml"
_SUFFIXES = (".yml", ".yaml", ".json")


def find_yaml(path: Path) -> Path:
    """The file itself, or else its namesake with another of YAML's endings."""
    if path.exists() or path.suffix not in _SUFFIXES:
        return path
    return _only(path) or path


def find_manifest(path: Path | None) -> Path:
    """`path` is a manifest, the folder that holds one, or None for the current folder."""
    if path is not None and not path.is_dir():
        return find_yaml(path)
    default = (path or Path()) / DEFAULT_MANIFEST
    if found := _only(default):
        return found
    raise InputError(
        f"{default}: no such file.", "Name the manifest, or write one with `mlbench init`."
    )


def _only(path: Path) -> Path | None:
    found = [path.with_suffix(end) for end in _SUFFIXES if path.with_suffix(end).exists()]
    if len(found) > 1:
        raise InputError(f"both {found[0]} and {found[1]} exist.", "Name the one that you mean.")
    return found[0] if found else None
