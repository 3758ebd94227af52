"""Turns a lab file, or the adb server's list, into stations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import did_you_mean
from mlbench.devices.spec import DEVICE_KINDS, DeviceSpec, SlotSpec
from mlbench.lab.file import LabFile
from mlbench.lab.selector import HOST, Selector
from mlbench.lab.slots import slots_of
from mlbench.lab.station import Station

_MOST_LISTED = 20


@dataclass(frozen=True)
class Lab:
    stations: list[Station]
    has_file: bool = False
    adb_fault: LabFault | None = None
    """Why the adb server could not list its devices."""

    def missing(self, selector: Selector) -> Cause:
        """Why no device matches."""
        if self.adb_fault and _could_be_a_listed_phone(selector):
            return self.adb_fault.cause
        devices = {station.name: station for station in self.stations}
        present = [_describe(station) for station in devices.values()]
        hint = ""
        if selector.name and selector.name not in devices:
            hint = did_you_mean(selector.name, devices)
        remedy = (
            "Add such a device to the lab file, or change the stage's `device`."
            if self.has_file
            else "Attach such a phone, or list the device in a lab file and pass it with --lab."
        )
        names = ", ".join(list(devices)[:_MOST_LISTED]) + ", …" * (len(devices) > _MOST_LISTED)
        return Cause(
            code="no-device",
            blame="lab",
            message=f"no device matches {selector}. The lab has: {names}.",
            remedy=f"{hint if hint.startswith('Did') else ''} {remedy} `mlbench devices` shows "
            "what is there; `optional: true` in the selector skips the case instead.".lstrip(),
            details=present[:_MOST_LISTED],
        )


def open_lab(
    lab: LabFile | None, folder: Path, *, jobs: int, selectors: Sequence[Selector] | None
) -> Lab:
    """Contacts no device, and asks the adb server only if a selector could use a phone."""
    entries = {HOST: _entry(kind="host", slots=[SlotSpec()] * jobs)}
    adb_fault = None
    if lab:
        entries |= lab.entries()
    elif selectors is None or any(map(_could_be_a_listed_phone, selectors)):
        from mlbench.devices.adb.server import list_devices

        try:
            serials = [phone.serial for phone in list_devices() if phone.serial != HOST]
            entries |= {serial: _entry(kind="adb", serial=serial) for serial in serials}
        except LabFault as fault:
            adb_fault = fault
    slots = [slot for name, spec in entries.items() for slot in slots_of(name, spec, folder)]
    return Lab(list(map(Station, slots)), lab is not None, adb_fault)


def _entry(kind: str, **fields: object) -> DeviceSpec:
    return DEVICE_KINDS[kind].model_validate({"kind": kind, **fields})


def _could_be_a_listed_phone(selector: Selector) -> bool:
    return selector.name != HOST and selector.kind in (None, "adb") and not selector.labels


def _describe(station: Station) -> str:
    traits = [station.kind]
    if station.labels:
        traits.append(f"labels {'+'.join(station.labels)}")
    if facts := station.facts:
        android = facts.android and f"Android {facts.android}"
        traits += filter(None, [facts.model, facts.soc, android, " ".join(facts.abis)])
    return f"{station.name}: {', '.join(traits)}"
