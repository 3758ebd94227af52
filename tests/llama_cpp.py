"""The real llama.cpp. `python -m tests.llama_cpp` installs it ahead of the lab's tests."""

import os
import shutil
import subprocess
from pathlib import Path

from platformdirs import user_cache_path

from tests.support import require


def llama_programs():
    """The folder of its programs: on PATH, or from conda-forge, installed in the cache."""
    if found := shutil.which("llama-bench"):
        return Path(found).parent
    folder = user_cache_path("mlbench-tests") / "llama.cpp"
    if not (folder / "installed").exists():
        require(shutil.which("micromamba"), "micromamba, to install llama-bench,")
        require("LAB_RUN" not in os.environ, "llama.cpp (python -m tests.llama_cpp)")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder]
        source = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, *source, "llama.cpp=*=cpu*"], check=True)
        (folder / "installed").touch()
    return folder / "bin"


if __name__ == "__main__":
    llama_programs()
