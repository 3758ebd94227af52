"""Finds a device's capabilities: its own, or else those that its shell gives it."""

from mlbench.devices.capabilities import Capabilities
from mlbench.devices.posix.capabilities import shell_capabilities
from mlbench.devices.protocol import Device


def capabilities_of(device: Device) -> Capabilities:
    own = getattr(device, "capabilities", None)
    if callable(own) and isinstance(given := own(), Capabilities):
        return given
    shell = getattr(device, "shell", Device.shell)
    has_shell = getattr(shell, "__func__", shell) is not Device.shell
    return shell_capabilities(device) if has_shell else Capabilities()
