"""Finds a manifest's secrets while it is planned."""

import os
from collections.abc import Mapping
from typing import Any

from mlbench.base.secrets import protect


class Secrets:
    def __init__(self, manifest: Any) -> None:
        """Takes the manifest as written, since the mistakes of a wrong one are published too."""
        written = manifest.get("secrets") if isinstance(manifest, dict) else None
        names = written if isinstance(written, list) else [written]
        self._declared = [str(name) for name in names if name and isinstance(name, str)]
        self._unseen = dict.fromkeys(self._declared)
        self._too_short: dict[str, None] = {}
        self.look_at(os.environ)

    def look_at(self, variables: Any) -> None:
        if isinstance(variables, Mapping) and variables:
            self._too_short |= dict.fromkeys(protect(variables, self._declared))
            self._unseen = {name: None for name in self._unseen if name not in variables}

    def look_at_vars(self, variables: Mapping[str, Any]) -> None:
        """A default such as `sort_key: latency` is no secret, unless `secrets` names it."""
        self.look_at({name: variables[name] for name in self._declared if name in variables})

    @property
    def warnings(self) -> tuple[str, ...]:
        unset = (f"`secrets` names {name}, which is not set." for name in self._unseen)
        return (*self._too_short, *unset)
