"""A row of the runtime table, and how the core asks the table."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple

from mlbench.base.errors import InputError

Late = object
"""A class, function or module; or its path as `package.module:name`, imported on first use."""


class Runtime(NamedTuple):
    """All that mlbench knows of a runtime. Give the fields by keyword; each is optional."""

    parser: Late = None
    """Is given a `Log`, and yields a `Measurement` for each result in it."""
    checks: Mapping[str, Late] = {}
    recipes: Mapping[str, Late] = {}
    commands: Mapping[str, tuple[str, Late]] = {}
    """By name, a line of help and a click command."""
    known_errors: Late = None
    """A sequence of `KnownError`."""
    tensor_formats: Mapping[str, Late] = {}
    raw_named_formats: tuple[str, ...] = ()
    """Those of its formats that check themselves well enough to be tried on a `.bin` file."""
    dump_folders: Mapping[str, Late] = {}
    """By a path from a folder that marks it as such a dump, what names and orders its tensors."""
    model_suffixes: tuple[str, ...] = ()
    """`init` finds such files, and `compare` passes over them. Its tools read the first kind."""
    graph_readers: Mapping[str, Late] = {}
    """By model suffix, a function from the model's path to its nodes by output name."""
    references: Mapping[str, Late] = {}
    """By model suffix, what replays such a model on the host."""
    extras: Mapping[str, tuple[str, ...]] = {}
    """By the name of an optional extra, the modules that it brings. `references` need the first."""
    benchmark: str = ""
    """The command line of its benchmark tool, with `MODEL` for the file. `init` looks for it."""
    first_stages: Late = None
    """Is given a model's path, and returns stages by name that `init` writes for that model."""
    profile: Late = None
    """Is given a `Log`, and returns an `Operator` for each one that its profiler timed."""
    fallback_signs: Late = None
    """A sequence of `FallbackSign`."""
    timing_hint: str = ""
    """What to try when a log lacks its timing."""


def resolve(late: Late, plug_in: str = "") -> Any:
    if not isinstance(late, str):
        return late
    module, _, name = late.partition(":")
    try:
        return attrgetter(name)(import_module(module)) if name else import_module(module)
    except Exception as error:
        if not plug_in:
            raise
        raise InputError(
            f'the plug-in "{plug_in}" ({late}) does not load: {error}.',
            "Reinstall or remove the package that provides it.",
        ) from error


@cache
def entry_points(group: str) -> dict[str, str]:
    """Slow, so callers try what is built in first."""
    from importlib import metadata

    return {entry.name: entry.value for entry in metadata.entry_points(group=group)}


def built_in_runtimes() -> Mapping[str, Runtime]:
    table: Mapping[str, Runtime] = import_module("mlbench.runtimes.table").RUNTIMES
    return table


@cache
def plug_in_runtimes() -> Mapping[str, Runtime]:
    """An entry point may name a log parser alone."""
    named = entry_points("mlbench.runtimes")
    found = {name: resolve(named[name], name) for name in named if name not in built_in_runtimes()}
    return {name: row if isinstance(row, Runtime) else Runtime(row) for name, row in found.items()}


def all_runtimes() -> Mapping[str, Runtime]:
    return {**built_in_runtimes(), **plug_in_runtimes()}


def column(runtimes: Mapping[str, Runtime], field: str) -> dict[str, Any]:
    """One field of every row: mappings joined, and any other value under its runtime's name."""
    found: dict[str, Any] = {}
    for name, runtime in runtimes.items():
        if value := getattr(runtime, field):
            for key, item in value.items() if isinstance(value, Mapping) else [(name, value)]:
                found.setdefault(key, item)
    return found


def model_suffixes(runtimes: Mapping[str, Runtime]) -> tuple[str, ...]:
    return tuple(suffix for runtime in runtimes.values() for suffix in runtime.model_suffixes)
