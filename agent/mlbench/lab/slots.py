"""The places of a device where cases run side by side. Most devices are one such place."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from mlbench.devices.spec import DeviceSpec

WHOLE_DEVICE = "all"


@dataclass(frozen=True)
class Slot:
    name: str
    """The device's."""
    title: str
    spec: DeviceSpec
    folder: Path
    """The lab file's."""
    key: str
    env: dict[str, str]
    cpus: list[int] | None

    @property
    def on_this_machine(self) -> bool:
        return self.spec.kind in ("host", "container")

    @property
    def queue(self) -> str:
        """The name of its queue on this machine."""
        return f"{self.spec.identity(self.name)} {self.key}"


def slots_of(name: str, spec: DeviceSpec, folder: Path) -> list[Slot]:
    slots = []
    for index, slot in enumerate(spec.slots):
        # Known by its variables, so that two lab files can list a card in different places.
        twins_before = sum(other.env == slot.env for other in spec.slots[:index])
        key = hashlib.sha256(ascii((sorted(slot.env.items()), twins_before)).encode()).hexdigest()
        title = f"{name}#{index + 1}" if len(spec.slots) > 1 else name
        env, cpus = spec.env | slot.env, slot.cpus or spec.cpus
        slots.append(Slot(name, title, spec, folder, key[:8], env, cpus))
    return slots or [Slot(name, name, spec, folder, WHOLE_DEVICE, spec.env, spec.cpus)]
