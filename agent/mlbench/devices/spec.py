"""What every entry of the lab file has, whatever its kind."""

from abc import abstractmethod
from pathlib import Path

from mlbench.base.extensions.registry import Registry
from mlbench.base.spec import OneOrMore, Spec
from mlbench.devices.protocol import Device
from mlbench.devices.settings import Cpus, Settings


class SlotSpec(Spec):
    """One of several places on a device where cases run side by side, such as a card."""

    env: dict[str, str] = {}
    """Variables for the cases in this slot, such as `DEVICE_ID`."""
    cpus: Cpus | None = None
    """The CPUs that this slot's commands may run on, in place of the device's."""


class DeviceSpec(Settings):
    kind: str
    """How the device is reached."""
    labels: OneOrMore[str] = []
    """Words by which a stage can select it."""
    workdir: str | None = None
    """The folder on the device under which all of mlbench's files live."""
    env: dict[str, str] = {}
    """Variables for every case on it. A stage's `env` wins."""
    slots: list[SlotSpec] = []
    """One entry for each case that may run on it at once. The default is one."""

    @abstractmethod
    def create(self, name: str, folder: Path) -> Device:
        """An unconnected device. Relative host paths start at `folder`, the lab file's."""

    def identity(self, name: str) -> str:
        """What runs on one machine queue by: the address, or the name if it has none."""
        address = self.model_dump(include={"serial", "server", "host", "port"}, exclude_none=True)
        return " ".join(map(str, [self.kind, *(address.values() or [name])]))

    def host_env(self, folder: Path) -> dict[str, str]:
        """The variables by which a program on the runner finds it, under `run_on: host`."""
        return {}


DEVICE_KINDS: Registry[type[DeviceSpec]] = Registry(
    "mlbench.devices",
    {
        "host": "mlbench.devices.host.spec:HostSpec",
        "adb": "mlbench.devices.adb.spec:AdbSpec",
        "ssh": "mlbench.devices.ssh.spec:SshSpec",
        "container": "mlbench.devices.container.spec:ContainerSpec",
    },
)
