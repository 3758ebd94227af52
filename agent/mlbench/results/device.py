"""What results record about a device."""

from mlbench.base.spec import Record


class Facts(Record):
    """What a device is. Unknown facts are empty."""

    kind: str
    model: str = ""
    """Baselines are compared only between devices of one model."""
    abis: list[str] = []
    """Android's names, such as `arm64-v8a`, on every kind of device."""
    soc: str = ""
    os: str = ""
    android: str = ""
    """The Android version, such as `14`."""
    address: str = ""
    """The serial, `user@host:port` or image."""
    gpu: str = ""
    """Its GPUs, as their drivers name them."""
    labels: list[str] = []
    """From the lab file."""


class Health(Record):
    """Readings taken just before a case. What the device does not report is null."""

    free_bytes: int | None = None
    battery_percent: int | None = None
    temperature_c: float | None = None
    """Of the hottest sensor."""
    battery_temperature_c: float | None = None
    thermal_status: int | None = None
    """Android's throttling level, from 0 (none) to 6."""
    waited_s: float = 0
    """How long the case waited for the device to cool or charge."""
