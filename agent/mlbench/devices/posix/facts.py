"""Reads what a device is from `uname`, /proc/cpuinfo, os-release and `getprop`."""

import re

from mlbench.results.device import Facts

_ABIS = {
    "aarch64": ["arm64-v8a"],
    "arm64": ["arm64-v8a"],
    "armv8l": ["armeabi-v7a"],
    "armv7l": ["armeabi-v7a"],
    "armv6l": ["armeabi"],
    "amd64": ["x86_64"],
    "i386": ["x86"],
    "i686": ["x86"],
}
# An ARMv8 core runs 32-bit code only if the system has a loader for it, or says so.
ARMHF_LOADER = "/lib/ld-linux-armhf.so.3"
_PROPERTY = re.compile(r"^\[([^\]\n]+)\]: \[(.*?)\]$(?=\n\[[^\]\n]+\]: \[|\s*\Z)", re.M | re.S)
_SOC_PROPERTIES = ("ro.soc.model", "ro.hardware.chipname", "ro.board.platform", "ro.hardware")
_GPU_PROPERTIES = ("ro.hardware.egl", "ro.hardware.vulkan", "ro.gfx.driver.0")
GPU_FILES = ("/sys/class/drm/renderD*/device/uevent", "/proc/driver/nvidia/gpus/*/information")


def abis_of(machine: str, *, armhf_loader: bool = False) -> list[str]:
    """Android's names for what `uname -m` printed."""
    abis = _ABIS.get(machine, [machine] if machine else [])
    return abis + ["armeabi-v7a"] * (machine == "aarch64" and armhf_loader)


def cpu_model(cpuinfo: str) -> str:
    for key in ("Hardware", "model name", "uarch"):
        if found := re.search(rf"^{key}\s*:[ \t]*(\S.*)$", cpuinfo, re.M):
            return " ".join(found[1].split())
    return ""


def gpu_names(described: str) -> str:
    """From the text of `GPU_FILES`, without what tells two cards of one kind apart."""
    names = re.findall(r"^(?:DRIVER=|PCI_ID=|OF_COMPATIBLE_0=|Model:)[ \t]*(.*\S)", described, re.M)
    return " ".join(dict.fromkeys(names))


def os_name(os_release: str) -> str:
    found = re.search(r"^PRETTY_NAME=(.*)$", os_release, re.M)
    return found[1].strip("\"' ") if found else ""


def parse_properties(getprop: str) -> dict[str, str]:
    """A value may span lines."""
    return dict(_PROPERTY.findall(getprop.replace("\r", "")))


def android_facts(properties: dict[str, str], kind: str, address: str) -> Facts:
    abis = properties.get("ro.product.cpu.abilist", "").split(",")
    if not any(abis):  # before Android 5
        abis = [properties.get(f"ro.product.cpu.{key}", "") for key in ("abi", "abi2")]
    version = properties.get("ro.build.version.release", "")
    return Facts(
        kind=kind,
        model=properties.get("ro.product.model", ""),
        abis=[abi.strip() for abi in abis if abi.strip()],
        soc=next(filter(None, map(properties.get, _SOC_PROPERTIES)), ""),
        os=f"Android {version}".strip(),
        android=version,
        address=address,
        gpu=" ".join(dict.fromkeys(filter(None, map(properties.get, _GPU_PROPERTIES)))),
    )
