"""Asks a device several of the questions of probes.sh in one round trip."""

import re
from collections import defaultdict

from mlbench.devices.posix.scripts import script
from mlbench.devices.protocol import Device


def ask(device: Device, *questions: str, **variables: object) -> defaultdict[str, str]:
    """What each one prints. One that was not asked, or that the device cannot run, gives ""."""
    return answers_in(device.shell(script_for(device, *questions, **variables)).stdout)


def script_for(device: Device, *questions: str, **variables: object) -> str:
    return script("probes", questions=" ".join(questions), workdir=device.workdir, **variables)


def answers_in(output: bytes) -> defaultdict[str, str]:
    text = output.decode(errors="replace").replace("\r\n", "\n")
    _, *pieces = re.split(r"\n--mlbench--(\w+)\n", text)
    return defaultdict(str, zip(pieces[::2], pieces[1::2], strict=True))
