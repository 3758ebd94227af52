"""Gives a check what the runner would: the listing, the files it asks for, and the log."""

import shutil
import tempfile
from pathlib import Path

from mlbench.base.globs import covered
from mlbench.base.output import Output
from mlbench.checks.check import CHECKS, CheckContext
from mlbench.devices.protocol import Entry


def run_check(kind, keys, work=None, log="", exit_code=0):
    check = CHECKS[kind].model_validate(keys)
    entries = [
        Entry(str(path.relative_to(work)), "dir" if path.is_dir() else "file", path.stat().st_size)
        for path in sorted(work.rglob("*") if work else [])
    ]
    files = [entry.path for entry in entries if entry.kind == "file"]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        for name in {name for glob in check.reads() for name in covered(glob, files)}:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(work / name, copy / name)
        output = Output(Path(scratch, "log"))
        output.path.write_text(log, encoding="utf-8")
        return check.run(CheckContext(copy, copy, entries, output, output, output, exit_code))


def shown(result):
    return "\n".join([result.message, *result.details])
