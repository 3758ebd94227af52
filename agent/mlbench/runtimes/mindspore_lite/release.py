"""Finds a target's archive in a release folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mlbench.base.errors import InputError

TargetName = Literal["x86", "arm64", "arm32"]


@dataclass(frozen=True)
class Target:
    folder: str
    platform: str
    abi: str = ""
    libcxx: str = ""
    """Where a phone keeps the C++ library for it."""


TARGETS: dict[TargetName, Target] = {
    "x86": Target("ubuntu_x86", "linux-x64"),
    "arm64": Target(
        "android_aarch64", "android-aarch64", "arm64-v8a", "/data/local/tmp/libc++_shared.so"
    ),
    "arm32": Target(
        "android_aarch32",
        "android-aarch32",
        "armeabi-v7a",
        "/data/local/tmp/arm32/libc++_shared.so",
    ),
}

# From 1.3 one archive holds inference and training, and later the phones' are under npu/.
_NAMES = (
    "mindspore-lite-*-train-{}.tar.gz",
    "mindspore-lite-*-{}.tar.gz",
    "npu/mindspore-lite-*-{}.tar.gz",
)
_OTHER_KINDS = ("-inference-", "-converter-", "-runtime-")


def find_archive(root: Path, release: str, name: TargetName) -> str:
    """Its path; or a glob for it, since an earlier stage may have yet to make it."""
    target = TARGETS[name]
    folder = os.path.join(release, target.folder)
    for pattern in _NAMES:
        found = sorted(
            str(path.relative_to(root / folder))
            for path in (root / folder).glob(pattern.format(target.platform))
            if not any(kind in path.name for kind in _OTHER_KINDS)
        )
        if len(found) > 1:
            raise InputError(
                f"{folder} holds several releases: {', '.join(found)}.", "Keep the one to test."
            )
        if found:
            return os.path.join(folder, found[0])
    pattern = _NAMES[0] if (root / folder).is_dir() else _NAMES[1]
    return os.path.join(folder, pattern.format(target.platform))
