"""What scripts/install-workflow-tools installs, and a copy of the action as a runner gets it."""

import os
import shutil
import sys
from pathlib import Path

from tests.support import PROJECT, require

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("MLBENCH_WORKFLOW_TOOLS") or _CACHE / "mlbench-workflow-tools")
# The Python behind the tests' own: the wheels were chosen for it, and it has no mlbench.
PLAIN_PYTHON = Path(sys.executable).resolve()


def installed(relative):
    path = TOOLS / relative
    require(path.exists(), f"{path.name} (scripts/install-workflow-tools)")
    return path


def offline_pip():
    wheels = str(installed("wheels"))
    return {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}


def copy_action(folder):
    for name in ("action", "agent", "requirements"):
        shutil.copytree(PROJECT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(PROJECT / "action.yml", folder)
    return folder
