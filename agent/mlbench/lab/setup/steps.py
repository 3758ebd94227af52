"""Runs the scripts of a set-up and of a teardown on a device."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import MlbenchError
from mlbench.base.secrets import masked
from mlbench.base.text import format_duration, one_line
from mlbench.devices.capabilities import Capabilities
from mlbench.devices.protocol import Device, Push, WentDown
from mlbench.lab.diagnosis import storage_fault
from mlbench.lab.setup.debts import Debt

_KEPT_BYTES = 64 * 1024
_SHOWN_LINES = 10


class StepFailed(LabFault):
    """A script of the stage's own ended badly on a sound device, so it would again."""

    def __init__(self, code: str, message: str, output: str = "") -> None:
        self.lines = [one_line(line, 300) for line in output.strip().splitlines()[-_SHOWN_LINES:]]
        message += f": {self.lines[-1].rstrip('.')}." if self.lines else "."
        remedy = "Correct that in the stage, or mend the device."
        super().__init__(code, message, remedy, transient=False)

    @property
    def cause(self) -> Cause:
        return super().cause.model_copy(update={"details": self.lines[:-1]})


@dataclass(frozen=True)
class Steps:
    device: Device
    can: Capabilities
    debt: Debt

    def run(
        self, code: str, key: str, script: str, env: Mapping[str, str], pushes: Sequence[Push] = ()
    ) -> None:
        """`key` is the script's in the stage, and `code` that of the cause if it fails."""
        debt, output = self.debt, bytearray()

        def keep(data: bytes) -> None:
            output.extend(data)
            del output[:-_KEPT_BYTES]

        workspace = self.device.workspace(code)
        try:
            if pushes:
                workspace.push(pushes)
            exit = workspace.run(script, env, debt.timeout, keep, keep)
        except WentDown as fault:  # which would count against the model
            raise LabFault(fault.code, fault.message, fault.remedy) from None
        finally:
            with suppress(MlbenchError, OSError):
                workspace.remove()
        if not (exit.code or exit.timed_out):
            return
        if cause := storage_fault(self.can.storage(), self.device.workdir):
            raise LabFault(cause.code, cause.message, cause.remedy)
        late = f"timed out after {format_duration(debt.timeout)}"
        ending = late if exit.timed_out else f"exited with code {exit.code}"
        said = masked(output.decode(errors="replace"))
        raise StepFailed(code, f"the `{key}` of stage {debt.stage} {ending}", said)

    def in_folder(self, script: str) -> str:
        return self.can.setup.in_folder(script, self.debt.folder) if self.can.setup else script

    def undo(self) -> StepFailed | None:
        """The settings come back even if the teardown fails."""
        debt, steps, failure = self.debt, {}, None
        if debt.teardown:
            steps["teardown"] = self.in_folder(debt.teardown)
        if debt.restores_settings and self.can.setup:
            steps["device_settings"] = self.can.setup.restoring(debt.folder)
        for key, script in steps.items():
            try:
                self.run("teardown", key, script, debt.env)
            except StepFailed as fault:
                failure = failure or fault
        return failure
