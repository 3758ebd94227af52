"""Tells which processor a pushed program or library was built for."""

import os
from collections.abc import Iterable, Sequence

from mlbench.base.cause import Cause
from mlbench.base.text import one_line
from mlbench.devices.pushes import Item

_HEADER_BYTES = 20
# By ELF's e_machine, under the names that `abi` selects by.
_ABIS = {3: "x86", 40: "armeabi-v7a", 62: "x86_64", 183: "arm64-v8a", 243: "riscv64"}


def abi_of(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            header = file.read(_HEADER_BYTES)
    except OSError:
        return None
    if len(header) < _HEADER_BYTES or header[:4] != b"\x7fELF":
        return None
    machine = int.from_bytes(header[18:], "big" if header[5] == 2 else "little")
    return _ABIS.get(machine, f"ELF machine {machine}")


def with_abis_named(cause: Cause, pushed: Iterable[Item], device_abis: Sequence[str]) -> Cause:
    """Adds both sides to a `wrong-abi` cause. The file that the loader named comes first."""
    said = " ".join(cause.details)
    binaries = [(i.to, abi) for i in pushed if i.kind == "file" and (abi := abi_of(i.source))]
    named = [binary for binary in binaries if os.path.basename(binary[0]) in said]
    foreign = [binary for binary in (*named, *binaries) if binary[1] not in device_abis]
    runs = f"the device runs {', '.join(device_abis) or 'an unknown one'}"
    if foreign:
        name, abi = foreign[0]
        message = f"{one_line(name, 200)} was built for another ABI, {abi}; {runs}."
    elif len({abi for _, abi in binaries}) > 1:  # a phone runs both widths, but not in one process
        examples = {abi: name for name, abi in (*binaries, *named)}
        mix = ", ".join(f"{one_line(name, 200)} is {abi}" for abi, name in examples.items())
        message = f"the program and its libraries were built for different ABIs: {mix}."
    else:
        message = f"{cause.message.removesuffix('.')}; {runs}."
    return cause.model_copy(update={"message": message})
