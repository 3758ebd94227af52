"""Installs the agent into the runner's tool cache, once, and gives the path of its Python.

It runs before anything is installed, so it uses only the standard library. The installation keeps
a copy of it, which the agent calls with the names of the optional extras that a manifest needs.
"""

import fcntl
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
REQUIREMENTS = PROJECT / "requirements/agent.txt"
EXTRAS = PROJECT / "requirements/extras"
AGENT = PROJECT / "agent/mlbench"
READY = "ready"  # written last, and touched at each use
UNUSED_SECONDS = 30 * 24 * 3600


class InstallError(Exception):
    pass


def main(extras: list[str]) -> int:
    tools = os.environ.get("RUNNER_TOOL_CACHE") or os.environ.get("RUNNER_TEMP") or "."
    cache = Path(tools).absolute() / "mlbench"
    try:
        if extras:
            add_extras(PROJECT, extras)
            return 0
        python = install(cache)
    except (InstallError, OSError) as error:
        remedy = f" Check the disk and the rights to {cache}." if isinstance(error, OSError) else ""
        message = f"mlbench cannot be installed: {error}{remedy}"
        print("::error title=mlbench::" + message.replace("%", "%25").replace("\n", "%0A"))
        return 3
    with open(os.environ.get("GITHUB_OUTPUT", "/dev/stdout"), "a", encoding="utf-8") as outputs:
        outputs.write(f"python={python}\n")
    return 0


def install(cache: Path) -> Path:
    home = cache / fingerprint()
    python = home / "bin/python"
    if not ((home / READY).exists() and python.exists()):
        cache.mkdir(parents=True, exist_ok=True)
        with locked(cache / "lock"):
            if not ((home / READY).exists() and python.exists()):  # another job may have been first
                remove_unused(cache)
                build(home, python)
    with suppress(OSError):  # a cache that is part of an image may be read-only
        (home / READY).touch()
    return python


def fingerprint() -> str:
    """Changes with the interpreter, the locked packages and the agent's own files."""
    # Job containers of different images share one tool cache, hence the C library.
    system = (platform.machine(), platform.libc_ver())
    interpreter = (os.path.realpath(sys.executable), sys.version, system)
    digest = hashlib.sha256(repr(interpreter).encode())
    for path in [REQUIREMENTS, *sorted(EXTRAS.glob("*")), *sorted(AGENT.rglob("*"))]:
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(f"{path.relative_to(PROJECT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The kernel lets go of the lock when its holder dies."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def remove_unused(cache: Path) -> None:
    for home in filter(Path.is_dir, cache.iterdir()):
        ready = home / READY
        if not ready.exists() or time.time() - ready.stat().st_mtime > UNUSED_SECONDS:
            shutil.rmtree(home, ignore_errors=True)


def build(home: Path, python: Path) -> None:
    print(f"Installing mlbench into {home}. Later jobs will find it there.", flush=True)
    shutil.rmtree(home, ignore_errors=True)
    # Debian and Ubuntu keep ensurepip in a package of its own, but `--without-pip` needs none.
    if not succeeds(sys.executable, "-m", "venv", "--without-pip", home):
        raise InstallError(f"{sys.executable} cannot make a virtual environment.")
    packages = next(home.glob("lib/*/site-packages"))
    pip_install(python, REQUIREMENTS, packages)
    # Copies, because the action's own folder is gone after each job, and its bytecode with it.
    shutil.copytree(AGENT, packages / "mlbench", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in ("action", "requirements"):
        shutil.copytree(PROJECT / folder, home / folder)
    (home / READY).touch()


def add_extras(home: Path, extras: list[str]) -> None:
    """Each gets a folder, which jobs that are running see only once its `.pth` file names it."""
    packages = next(home.glob("lib/*/site-packages"))
    with locked(home / "lock"):
        for extra in extras:
            folder, entry = home / "extras" / extra, packages / f"mlbench-{extra}.pth"
            if not entry.exists():
                print(f"Installing the extra {extra} into {folder}.", flush=True)
                shutil.rmtree(folder, ignore_errors=True)
                pip_install(home / "bin/python", EXTRAS / f"{extra}.txt", folder)
                (folder / "entry").write_text(f"{os.path.relpath(folder, packages)}\n")
                (folder / "entry").replace(entry)


def pip_install(python: Path, requirements: Path, target: Path) -> None:
    pip_python = sys.executable if importlib.util.find_spec("pip") else python
    if pip_python == python and not succeeds(python, "-m", "ensurepip"):
        raise InstallError(
            f"{sys.executable} has neither pip nor ensurepip. Install either on the runner "
            '(apt install python3-venv), or name another Python in the input "python".'
        )
    options = ["--quiet", "--disable-pip-version-check", "--no-input", "--no-user", "--no-compile"]
    # Not --only-binary: adbutils has no wheel for ARM, so there pip builds it from hashed source.
    wanted = ["--require-hashes", "--no-deps", "-r", str(requirements)]
    if not succeeds(pip_python, "-m", "pip", "install", *options, *wanted, "--target", target):
        raise InstallError(
            "pip failed; its message is above. On a runner that reaches no package index, set "
            "PIP_INDEX_URL to a mirror, or PIP_NO_INDEX=1 and PIP_FIND_LINKS to a folder of wheels."
        )


def succeeds(python: str | Path, *arguments: str | Path) -> bool:
    environment = os.environ | {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    command = [python, "-I", *arguments]
    return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode == 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
