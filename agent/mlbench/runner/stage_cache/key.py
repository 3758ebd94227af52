"""A digest of all that a command's result is known to depend on."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from threading import Event

from mlbench.checkout.trees import Trees
from mlbench.devices.posix.transfer.digests import file_digest
from mlbench.devices.protocol import Push
from mlbench.devices.pushes import expand
from mlbench.lab.station import Station
from mlbench.manifest.device_values import names_device
from mlbench.manifest.model import Stage
from mlbench.plan.inputs import named_paths

_FORMAT = 1
# Any other key, a later release's too, makes a difference.
_NO_DIFFERENCE = {
    *("artifact", "symbols"),
    *("cache", "checkout", "checks", "device", "expect_failure", "matrix", "metrics", "monitors"),
    *("needs", "parameters", "paths", "push", "retries", "skip", "tags", "uses", "vars"),
}
_TOOLCHAIN = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "RUSTFLAGS")


def key_of(
    spec: Stage,
    pushes: Sequence[Push],
    station: Station,
    trees: Trees,
    folders: Mapping[str, Path],
    stop: Event,
) -> str:
    """`folders` are those whose paths expressions give, the innermost first."""
    assert station.facts is not None
    asked = json.dumps(spec.model_dump(mode="json", exclude=_NO_DIFFERENCE), ensure_ascii=False)
    named = [Push(path, "named") for path in _host_paths(spec, list(folders.values()))]
    for name, folder in folders.items():  # each runner has its checkout in another place
        asked = asked.replace(str(folder), f"\0{name}")
    read = {path for _, check in spec.each_check() for path in check.reads()}
    read |= {path for metric in spec.metrics.values() for path in metric.reads()}
    variables = {*_TOOLCHAIN, *re.findall(r"\$\{?(\w+)", spec.run)} - {"PWD", "OLDPWD"}
    parts = {
        "format": _FORMAT,
        "stage": asked,
        "tree": spec.checkout and trees[spec.checkout].identity,
        "files": [list(_contents(each, stop)) for each in [pushes, *([push] for push in named)]],
        "read": sorted(read),
        "listed": any(check.lists_files for _, check in spec.each_check()),
        "device": [station.facts.model_dump(mode="json"), dict(station.env)],
        "named": names_device(asked) and station.name,
        "inherited": (station.kind == "host" or spec.run_on == "host")
        and {name: os.getenv(name) for name in variables},
    }
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _host_paths(spec: Stage, folders: list[Path]) -> list[Path]:
    """What the command reads through `${{ root }}` or `${{ needs }}`, without pushing it."""
    found = {
        next(each for each in (path, *path.parents) if os.path.exists(each))
        for path in named_paths(spec, folders)
    }
    return sorted(path for path in found if path.is_file() or path.is_dir())


def _contents(pushes: Sequence[Push], stop: Event) -> Iterator[tuple[str, str, int]]:
    for item in (item for group in expand(pushes) for item in group):
        if item.kind == "file" and "/.git/" not in item.source:
            yield item.to, file_digest(item, stop), item.mode & 0o100
        elif item.kind != "file":
            yield item.to, item.source if item.kind == "link" else "", 0
