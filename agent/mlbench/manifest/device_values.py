"""`${{ device.NAME }}`, which stays in a plan as it is written until a case has its device."""

import re
from collections.abc import Mapping
from typing import Any

from mlbench.base.errors import did_you_mean
from mlbench.manifest.expressions import ExpressionError, Lookup

NAMES = ("name", "serial", "model", "abi", "soc", "android", "kind")
_MARK = re.compile(rf"\$\{{\{{ device\.({'|'.join(NAMES)}) \}}\}}")


class DeviceLookup(Lookup):
    was_asked = False
    """Until it is, no value needs to be searched."""

    def get(self, key: str) -> str:
        if key not in NAMES:
            raise ExpressionError(f'unknown variable "device.{key}". {did_you_mean(key, NAMES)}')
        self.was_asked = True
        return f"${{{{ device.{key} }}}}"


def names_device(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(names_device, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and _MARK.search(value) is not None


def in_script(script: str, values: Mapping[str, str]) -> str:
    """A mark is no plain word, so planning has left each between single quotes."""
    return _MARK.sub(lambda mark: values[mark[1]].replace("'", "'\"'\"'"), script)


def in_env(env: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    return {name: _MARK.sub(lambda mark: values[mark[1]], text) for name, text in env.items()}
