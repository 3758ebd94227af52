"""What a kind of monitor provides, and what it is given."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlbench.base.extensions.registry import Registry
from mlbench.base.spec import Spec
from mlbench.devices.capabilities import Capabilities
from mlbench.devices.protocol import Device, Exit, Workspace
from mlbench.devices.settings import Settings
from mlbench.results.device import Facts


@dataclass(frozen=True)
class MonitorContext:
    """One process run."""

    device: Device
    """What the device kind's `create` returned. It need not have a shell."""
    facts: Facts
    workspace: Workspace
    script: str
    """The stage's `run`."""
    folder: Path
    """An empty host folder. Files written here are kept with the case, and linked in reports."""
    cancel: threading.Event
    """Set when the run is stopped. Wait on this in place of sleeping."""
    capabilities: Capabilities = field(default_factory=Capabilities)
    settings: Settings = field(default_factory=Settings)
    """The device's limits in the lab file."""
    show: Callable[[str], None] = lambda _: None
    """Tells the terminal what is being waited for."""


@dataclass(frozen=True)
class Observation:
    """What a monitor saw of one process run."""

    values: Mapping[str, float] = field(default_factory=dict)
    """By name, which ends in the unit. A metric's `monitor` key gates one."""
    warnings: Sequence[str] = ()
    details: Sequence[str] = ()
    """Lines for the reports. If the run failed, they join its cause."""
    set_aside: str = ""
    """Why this run's sample cannot be trusted. It is then taken again; its checks still count."""


class Monitor(Spec):
    """Its fields are its keys in the manifest. Cases share it, so `start` returns any state."""

    def start(self, context: MonitorContext) -> Any:
        """Called just before the command. What it returns is given to `stop`."""

    def wrap(self, context: MonitorContext, state: Any, script: str) -> str:
        """The script as it must run to be watched. Called after every monitor's `start`."""
        return script

    @abstractmethod
    def stop(self, context: MonitorContext, state: Any, exit: Exit | None) -> Observation:
        """Follows every `start`. `exit` is None if the command was cut off or never began."""


MONITORS: Registry[type[Monitor]] = Registry(
    "mlbench.monitors",
    {
        "heat": "mlbench.monitors.heat:HeatMonitor",
        "memory": "mlbench.monitors.memory:MemoryMonitor",
    },
)
