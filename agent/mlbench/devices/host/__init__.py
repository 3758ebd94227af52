"""The host as a device."""

from mlbench.devices.host.spec import HostSpec

__all__ = ["HostSpec"]  # plug-ins import it from here
