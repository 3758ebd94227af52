"""What tests of every part share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parent.parent
MLBENCH = [sys.executable, "-m", "mlbench"]


def shared_data(relative):
    """A path in the folder of outside samples, which is not part of the project."""
    path = Path(os.environ.get("MLBENCH_SAMPLES", PROJECT.parent / "shared/data")) / relative
    if not path.exists():
        pytest.skip(f"the outside sample {relative} is absent")
    return path


def require(present, component):
    """A missing component skips the test on a laptop, and fails it in CI."""
    if not present:
        leave = pytest.fail if os.environ.get("CI") else pytest.skip
        leave(f"left out: {component} is not available here")


def mlbench(*args, cwd=None, env=None, timeout=120, **options):
    """Runs the command as a user would, and holds it to showing no traceback."""
    done = subprocess.run(
        [*MLBENCH, *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        stdin=subprocess.DEVNULL,
        timeout=timeout,
        **options,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def cases_of(folder, out="mlbench-results"):
    """The cases of the run in `folder`, by id."""
    results = json.loads((folder / out / "results.json").read_text(encoding="utf-8"))
    return {case["id"]: case for case in results["cases"]}


def plug_in_environment(folder, source, entry_points):
    """Variables under which the modules in `source` count as an installed package."""
    info = folder / "site/plug_in-1.0.dist-info"
    write(info / "METADATA", "Metadata-Version: 2.1\nName: plug-in\nVersion: 1.0\n")
    groups = (
        f"[{group}]\n" + "".join(f"{name} = {path}\n" for name, path in entries.items())
        for group, entries in entry_points.items()
    )
    write(info / "entry_points.txt", "".join(groups))
    paths = [info.parent, source, *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTHONDONTWRITEBYTECODE": "1"}
