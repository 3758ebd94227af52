"""Does, once, the imports and the building of models that every run needs."""

import gc
import os
import tempfile
from importlib import import_module
from pathlib import Path

import mlbench

for _name in (
    "cli.main",
    "cli.commands.run",
    "devices.adb.link",
    "devices.ssh.link",
    "checks.json",
):
    import_module(f"mlbench.{_name}")

with tempfile.TemporaryDirectory() as _folder:
    _manifest, _lab = Path(_folder, "mlbench.yml"), Path(_folder, "lab.yml")
    _manifest.write_text("version: 1\nstages: {a: {run: echo a, checks: [{log: {contains: a}}]}}")
    _lab.write_text("version: 1\ndevices: {b: {kind: ssh, host: b}, c: {kind: adb, serial: c}}")
    mlbench.run(_manifest, lab=_lab, out=os.path.join(_folder, "out"))
gc.freeze()
