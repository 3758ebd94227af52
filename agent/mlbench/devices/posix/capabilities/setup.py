"""What a stage's set-up needs of a device with a shell."""

import re
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.base.shell import join, quote
from mlbench.base.text import one_line
from mlbench.devices.posix.scripts import script
from mlbench.devices.protocol import Device
from mlbench.devices.settings import DeviceSettings

_NOTE = re.compile(r"^=owed= ([\w.-]+) (.*?)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class ShellLedger:
    device: Device

    def notes(self) -> dict[str, str]:
        return dict(_NOTE.findall(self._ask("list")))

    def add(self, name: str, text: str) -> None:
        self._ask("add", name, text)

    def remove(self, name: str) -> None:
        self._ask("remove", name)

    def _ask(self, *words: str) -> str:
        reply = self.device.shell(script("ledger", spare=self.device.workdir) + join(words))
        if reply.code:
            said = one_line(reply.stderr.decode(errors="replace").strip(), 200)
            raise LabFault(
                "disk-full" if "No space left" in said else "storage",
                f"cannot keep the note of a teardown on the device: {said}.",
                "Make /var/tmp on it (/data/local/tmp on Android) writable, with room for a file.",
            )
        return reply.stdout.decode(errors="replace")


@dataclass(frozen=True)
class ShellSetup:
    device: Device

    def in_folder(self, text: str, folder: str) -> str:
        place = quote(folder)
        return f"mkdir -p -m 700 {place}; cp -R . {place}; cd {place}; {text}"

    def remove_folder(self, folder: str) -> None:
        self.device.shell(join(["rm", "-rf", folder, f"{folder}.undo"]))

    def applying(self, settings: DeviceSettings, folder: str) -> str:
        steps = [
            *[["screen_on"]] * settings.screen_on,
            *[["performance_mode"]] * settings.performance_mode,
            *(["set_android", *each] for each in settings.android.items()),
            *(["set_files", *each] for each in settings.values.items()),
        ]
        return self._settings(folder) + "\n".join(map(join, steps))

    def restoring(self, folder: str) -> str:
        return self._settings(folder) + "restore"

    def _settings(self, folder: str) -> str:
        return script("settings", undo=f"{folder}.undo")
