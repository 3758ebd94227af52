"""Named extensions: the core's own, the runtimes', and other packages' by entry point."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from mlbench.base.extensions.runtime import (
    built_in_runtimes,
    column,
    entry_points,
    plug_in_runtimes,
    resolve,
)

T = TypeVar("T")


class Registry(Generic[T]):
    """Imports an extension only when it is asked for. `field` is its field in a `Runtime`."""

    def __init__(self, group: str = "", built_in: Mapping[str, str] = {}, field: str = "") -> None:
        self.group, self.field = group, field
        self.built_in = {**built_in, **(column(built_in_runtimes(), field) if field else {})}
        self._loaded: dict[str, T] = {}

    def _plug_ins(self) -> dict[str, object]:
        of_runtimes = column(plug_in_runtimes(), self.field) if self.field else {}
        return of_runtimes | (entry_points(self.group) if self.group else {})

    def names(self) -> list[str]:
        return list(self.built_in | self._plug_ins())

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self._plug_ins()

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            own = name in self.built_in
            self._loaded[name] = (
                resolve(self.built_in[name]) if own else resolve(self._plug_ins()[name], name)
            )
        return self._loaded[name]
