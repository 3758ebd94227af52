"""Runs on the device, with a job in JSON as its argument.

This package is pushed by itself. It may import only NumPy, ONNX Runtime and the standard library
of Python 3.9, and its own modules by relative name.
"""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path

from . import files
from .refusal import Refusal, Unequipped


def _run(job: str) -> list[str]:
    for package in ("numpy", "onnxruntime"):
        try:
            importlib.import_module(package)
        except ImportError as error:
            raise Unequipped(
                f"the device's Python, {sys.executable}, cannot import {package}.",
                str(error),
                "Install numpy and onnxruntime for it, or name another interpreter with `python`.",
            ) from None
    from .dump import dump

    return dump(json.loads(job))


def main() -> int:
    try:
        status, lines = "passed", _run(sys.argv[1])
    except Refusal as refusal:
        status, lines = refusal.status, list(refusal.args)
    text = "".join(" ".join(line.split()) + "\n" for line in lines)
    Path(files.VERDICT).write_text(f"{status}\n{text}", encoding="utf-8")
    sys.stdout.buffer.write(text.encode())
    return int(status != "passed")


if __name__ == "__main__":
    sys.exit(main())
