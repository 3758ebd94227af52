"""Reads a device's storage, battery and heat."""

import re
from collections import defaultdict

from mlbench.base.text import one_line
from mlbench.devices.capabilities import Readings, StorageState
from mlbench.devices.commands import PROBE_BYTES
from mlbench.devices.posix.capabilities import android, probe
from mlbench.devices.protocol import Device
from mlbench.results.device import Health

HEAT_QUESTIONS = ("thermal", "zones", "cooling")
_CLOCK_COOLERS = re.compile(r"(?m)^cooler (\S*(?:cpufreq|devfreq|Processor|powerclamp)\S*) [1-9]")
_FIRMWARE = {0x2: "a capped clock", 0x4: "throttling", 0x8: "its soft limit on heat"}


def read_sensors(device: Device) -> Readings:
    return readings_of(probe.ask(device, "space", "boot", "battery", "supply", *HEAT_QUESTIONS))


def readings_of(answers: defaultdict[str, str]) -> Readings:
    battery = _sysfs_battery(answers["supply"]) or android.read_battery(answers["battery"])
    thermal = android.read_thermal(answers["thermal"])
    zones = [int(value) / 1000 for value in re.findall(r"(?m)^\d{1,9}$", answers["zones"])]
    battery_c = android.hottest([battery.temperature_c or 0])
    health = Health(
        free_bytes=_free_bytes(answers["space"]),
        battery_percent=battery.percent,
        temperature_c=android.hottest([thermal.hottest_c or 0, battery_c or 0, *zones]),
        battery_temperature_c=battery_c,
        thermal_status=thermal.status,
    )
    # A board that runs no Android framework never says that it has booted.
    booting = not {"=0", "running", "restarting"}.isdisjoint(answers["boot"].split())
    return Readings(health, booting, battery.powered, _throttling(answers["cooling"]))


def _throttling(answer: str) -> str:
    """A fan is a cooling device too, and slows nothing down."""
    if cooler := _CLOCK_COOLERS.search(answer):
        return f"the kernel's cooling device {one_line(cooler[1], 60)} is active"
    flags = re.search(r"(?m)^firmware (?:0x)?([0-9a-f]{1,8})$", answer)
    states = [state for bit, state in _FIRMWARE.items() if flags and int(flags[1], 16) & bit]
    return f"the firmware reports {' and '.join(states)}" if states else ""


def read_storage(device: Device) -> StorageState:
    answers = probe.ask(device, "space", "write", bytes=PROBE_BYTES)
    reason = answers["write"].strip().partition("\n")[0].rpartition(": ")[2]
    return StorageState(_free_bytes(answers["space"]), reason)


def _free_bytes(df: str) -> int | None:
    found = re.search(r"\s(\d+)\s+\d+\s+(-?\d+)\s+\d+%", df)
    # A file system that has no size, such as ramfs, reports no free space either.
    return max(int(found[2]), 0) * 1024 if found and int(found[1]) else None


def _sysfs_battery(uevent: str) -> android.Battery | None:
    values = dict(re.findall(r"(?m)^POWER_SUPPLY_(CAPACITY|TEMP|PRESENT)=(\d{1,9})$", uevent))
    if "CAPACITY" not in values or values.get("PRESENT") == "0":
        return None
    charging = "STATUS=Discharging" not in uevent
    return android.Battery(int(values["CAPACITY"]), int(values.get("TEMP", 0)) / 10, charging)
