"""What the lab file's entries for all remote kinds have."""

from mlbench.base import limits
from mlbench.base.spec import Size
from mlbench.devices.spec import DeviceSpec


class RemoteSpec(DeviceSpec):
    cache_size: Size = 4 * limits.GIB
    """How much the device keeps of pushed files, such as `2GiB`. 0 turns the cache off."""
