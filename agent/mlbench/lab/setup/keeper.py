"""The set-up that is in force on a station, and the teardowns that are owed there."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from pydantic import ValidationError

from mlbench.base.cause import LabFault
from mlbench.base.secrets import masked
from mlbench.base.text import one_line
from mlbench.devices.capabilities import Capabilities, Ledger, spelled_out
from mlbench.devices.defaults import capabilities_of
from mlbench.devices.protocol import Device, Push
from mlbench.devices.settings import DeviceSettings
from mlbench.lab.leases.machine import signature
from mlbench.lab.selector import HOST
from mlbench.lab.setup.debts import Debt, MachineLedger
from mlbench.lab.setup.steps import StepFailed, Steps
from mlbench.lab.slots import WHOLE_DEVICE, Slot

# By device. While one slot pays, the others must not start.
_paying: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class StageSetup:
    stage: str
    setup: str
    teardown: str
    settings: DeviceSettings | None
    env: Mapping[str, str]
    read: Collection[str]
    """The variables that the teardown names. No other secret is written down."""
    pushes: Sequence[Push]
    timeout: float


class SetupKeeper:
    """Every method but `close` needs the station's lease."""

    def __init__(self, slot: Slot, device: Device, can: Capabilities) -> None:
        self._slot, self._device, self._can = slot, device, can
        self._identity = slot.spec.identity(slot.name)
        self._on_machine = MachineLedger(self._identity)
        self._own: tuple[str, Debt] | None = None

    @property
    def owing(self) -> bool:
        return self._own is not None

    def rival(self, *, with_settings: bool = False) -> Debt | None:
        """Another run's set-up on a device that both may hold at once, which we must wait for.

        The built-in host and a container's slots are there to be shared. Even so, of two runs that
        changed settings together, one would restore the other's values.
        """
        slot, ledger = self._slot, self._ledger(self._can)
        only_settings = slot.name == HOST or slot.spec.kind == "container"
        if (slot.key == WHOLE_DEVICE and slot.name != HOST) or (
            only_settings and not with_settings
        ):
            return None
        notes = ledger.glance() if isinstance(ledger, MachineLedger) else ledger.notes()
        for text in notes.values():
            with suppress(ValidationError):
                debt = Debt.model_validate_json(text)
                if debt.who != signature() and (debt.restores_settings or not only_settings):
                    return debt
        return None

    def set_up(self, asked: StageSetup) -> Debt | None:
        """Gives a rival and does nothing, or else owes the teardown however it ends."""
        name, can = secrets.token_hex(6), self._can
        debt = Debt(
            stage=asked.stage,
            who=signature(),
            slot=self._slot.key,
            teardown=asked.teardown,
            restores_settings=asked.settings is not None,
            env={k: v for k, v in asked.env.items() if k in asked.read or masked(v) == v},
            timeout=asked.timeout,
            folder=f"{self._device.workdir}/setup-{name}",
        )
        self._refuse_what_cannot_be_set(asked)
        self._ledger(can).add(name, debt.model_dump_json())
        self._own = name, debt.model_copy(update={"env": dict(asked.env)})
        # After our note is there, so that of two runs at least one sees the other's.
        if rival := self.rival(with_settings=debt.restores_settings):
            self._ledger(can).remove(name)
            self._own = None
            return rival
        steps = Steps(self._device, can, debt)
        if asked.settings and can.setup:
            applying = can.setup.applying(self._unpinned(asked.settings), debt.folder)
            steps.run("setup", "device_settings", applying, {})
        if asked.setup or asked.pushes:
            steps.run("setup", "setup", steps.in_folder(asked.setup), asked.env, asked.pushes)
        return None

    def _refuse_what_cannot_be_set(self, asked: StageSetup) -> None:
        spec, subject = self._slot.spec, f"the `device_settings` of stage {asked.stage}"
        if asked.settings and not self._can.setup:
            raise StepFailed("setup", f"{subject} need a shell, which the kind {spec.kind} lacks")
        pinned = spec.clocks.values if spec.clocks else {}
        for path, value in asked.settings.values.items() if asked.settings else ():
            if pinned.get(path, value) != value:
                pin = f"which `clocks` in the lab file pins to {pinned[path]}"
                raise StepFailed("setup", f"{subject} ask for {value} in {path}, {pin}")

    def _unpinned(self, settings: DeviceSettings) -> DeviceSettings:
        """After a kill, the lease and the stage could put their old values back in either order."""
        pinned = self._slot.spec.clocks.values if self._slot.spec.clocks else {}
        files = {path: value for path, value in settings.values.items() if path not in pinned}
        return settings.model_copy(update={"governor": None, "files": files})

    def tear_down(self, *, cancelled: bool = False, forgive: bool = False) -> StepFailed | None:
        """One that fails stays owed, unless it is forgiven."""
        if self._own is None:
            return None
        if not cancelled:
            failure = self._pay(self._device, self._can, *self._own, forgive)
        else:  # the station's own connection has been interrupted, and only holds the lease now
            if not self._can.queue:
                self._device.close()
            with closing(self._slot.spec.create(self._slot.name, self._slot.folder)) as device:
                device.connect()
                failure = self._pay(device, capabilities_of(device), *self._own, forgive)
        self._own = None
        return failure

    def pay_debts(self, await_boot: Callable[[], None]) -> Iterator[tuple[Debt, StepFailed | None]]:
        """One that fails now is given up, or a typing error could close the device for good."""
        with _paying[self._identity]:
            ledger = self._ledger(self._can)
            for name, text in ledger.notes().items():
                try:
                    debt = Debt.model_validate_json(text)
                except ValidationError:  # cut short, so its set-up never began
                    ledger.remove(name)
                    continue
                if not self._is_in_use(debt):
                    await_boot()
                    debt = debt.model_copy(update={"stage": one_line(debt.stage, 100)})
                    yield debt, self._pay(self._device, self._can, name, debt, forgive=True)
        self._own = None

    def close(self) -> None:
        """Leaves what is owed to the next holder."""
        self._own = None
        self._on_machine.close()

    def _is_in_use(self, debt: Debt) -> bool:
        """By a run that holds another slot of the device."""
        queue, ours = self._can.queue, self._slot.key
        if not queue or self._slot.on_this_machine or ours in (debt.slot, WHOLE_DEVICE):
            return False
        return debt.slot != WHOLE_DEVICE and queue.holder(debt.slot) == spelled_out(debt.who)

    def _pay(
        self, device: Device, can: Capabilities, name: str, debt: Debt, forgive: bool
    ) -> StepFailed | None:
        failure = Steps(device, can, debt).undo()
        if forgive or not failure:
            self._ledger(can).remove(name)
            if can.setup and debt.folder.endswith(f"/setup-{name}"):
                with suppress(LabFault):
                    can.setup.remove_folder(debt.folder)
        return failure

    def _ledger(self, can: Capabilities) -> Ledger:
        return can.ledger if can.ledger and not self._slot.on_this_machine else self._on_machine
