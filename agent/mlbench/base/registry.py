"""Named extensions: our own by import path, and other packages' by entry point."""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import Generic, TypeVar, cast

from mlbench.base.errors import InputError

T = TypeVar("T")


class Registry(Generic[T]):
    """Imports an extension only when it is asked for."""

    def __init__(self, group: str, built_in: Mapping[str, str]) -> None:
        self.group = group
        self.built_in = dict(built_in)
        self._loaded: dict[str, T] = {}

    @cached_property
    def _plug_ins(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {entry.name: entry.value for entry in entry_points(group=self.group)}

    def names(self) -> list[str]:
        return list(self.built_in | self._plug_ins)

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self._plug_ins

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> T:
        if name in self.built_in:
            return cast(T, resolve_name(self.built_in[name]))
        target = self._plug_ins[name]
        try:
            return cast(T, resolve_name(target))
        except Exception as error:
            raise InputError(
                f'the plug-in "{name}" ({target}) does not load: {error}.',
                "Reinstall or remove the package that provides it.",
            ) from error
