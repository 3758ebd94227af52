"""The first request of a session: what the device is, and what its shell can do."""

import re
from collections import defaultdict
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.devices.posix import facts
from mlbench.devices.posix.link import Link
from mlbench.results.device import Facts

_INPUT_AS_FILE = "sh /proc/self/fd/0"  # mksh reads its stdin a byte at a time, but not a file
# The setsid of Android 11 and 12 forks, and reports signal N as 127 + N, so a shell stands
# between it and the script.
_FORKING_SETSID = """setsid -w sh -c 'trap : HUP INT TERM; "$@"; exit' sh"""


@dataclass(frozen=True)
class System:
    facts: Facts
    home: str
    boot: str
    """Differs after each start of its kernel. Empty where the device does not tell."""
    default_workdir: str
    launcher: str
    """The command that runs a case's script file."""
    leader: str
    """How that script names the process that leads its session."""
    exec_end: str
    """What ends a `find -exec`."""
    reader: str
    """The shell that reads requests from a pipe."""
    reads_bytewise: bool
    """Whether long requests are slow, as in bash."""


def read_system(output: bytes, link: Link) -> System:
    _, *pieces = re.split(r"=mlbench=(\w+)", output.decode(errors="replace"))
    parts = defaultdict(str, zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True))
    if missing := parts["missing"].split():
        raise LabFault(
            "missing-tool",
            f"{link.address} lacks commands that mlbench needs: {', '.join(missing)}.",
            "Install busybox or toybox on it. Android has them from version 6 on.",
            transient=False,
        )
    if not parts["linux"]:
        raise LabFault(
            "missing-tool",
            f"{link.address} lacks /proc or `stat -c`, which mlbench needs.",
            "It must run Linux or Android. To test on a Mac, run mlbench on it.",
            transient=False,
        )
    shell = "sh"
    if parts["pipefail"]:
        shell = "sh -o pipefail"
    elif parts["bash"]:
        shell = "bash --norc -o pipefail"
    forks = parts["setsid"] == "setsid -w"
    return System(
        facts=_facts(parts, link),
        home=parts["home"],
        boot=parts["boot"],
        default_workdir=_default_workdir(parts),
        launcher=f"{_FORKING_SETSID if forks else parts['setsid']} {shell} -e",
        leader="$PPID" if forks else "$$",
        exec_end="+" if parts["batches"] else "';'",
        reads_bytewise=bool(parts["bytewise"]) and not parts["as_file"],
        reader=_INPUT_AS_FILE if parts["as_file"] else "sh",
    )


def _default_workdir(parts: dict[str, str]) -> str:
    if parts["android_tmp"]:
        return "/data/local/tmp/mlbench"
    if parts["home"]:
        return f"{parts['home'].rstrip('/')}/.mlbench"
    return f"/tmp/mlbench-{parts['user']}".rstrip("-")


def _facts(parts: dict[str, str], link: Link) -> Facts:
    system, _, machine = parts["uname"].rpartition(" ")
    abis = facts.abis_of(machine, armhf_loader=bool(parts["armhf"]))
    if properties := facts.parse_properties(parts["properties"]):
        phone = facts.android_facts(properties, link.kind, link.address)
        return phone if phone.abis else phone.model_copy(update={"abis": abis})
    cpu = facts.cpu_model(parts["cpuinfo"])
    # The device tree names the board first and its chip last, each as `vendor,name`.
    chip = parts["chips"].strip("\0").rpartition("\0")[2].rpartition(",")[2]
    return Facts(
        kind=link.kind,
        model=parts["board"].strip("\0 ") or cpu or machine,
        abis=abis,
        soc=chip or cpu,
        os=facts.os_name(parts["os_release"]) or system,
        address=link.address,
        gpu=facts.gpu_names(parts["gpus"]),
    )
