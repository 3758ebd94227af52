"""Every capability, for a device that has `shell` and `channel`."""

from functools import partial

from mlbench.devices.capabilities import Capabilities
from mlbench.devices.posix.capabilities.diagnostics import crash_report, diagnose
from mlbench.devices.posix.capabilities.heat import ShellThermometer
from mlbench.devices.posix.capabilities.lease_queue import ShellQueue
from mlbench.devices.posix.capabilities.memory import ShellMemory
from mlbench.devices.posix.capabilities.sensors import read_sensors, read_storage
from mlbench.devices.posix.capabilities.setup import ShellLedger, ShellSetup
from mlbench.devices.posix.capabilities.tuning import ShellTuning
from mlbench.devices.protocol import Device


def shell_capabilities(device: Device) -> Capabilities:
    return Capabilities(
        ping=lambda: device.shell(":"),
        sensors=partial(read_sensors, device),
        storage=partial(read_storage, device),
        diagnose=partial(diagnose, device),
        queue=ShellQueue(device),
        tuning=ShellTuning(device),
        ledger=ShellLedger(device),
        setup=ShellSetup(device),
        thermometer=partial(ShellThermometer, device),
        memory=ShellMemory(device),
        crash_report=partial(crash_report, device),
        copy_program="cat sent >returned\n",  # no #! line: Android keeps sh in another place
    )
