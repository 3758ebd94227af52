"""The command lines of docker and podman."""

import os
import resource
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.secrets import without_tokens
from mlbench.devices.container.keys import ContainerKeys
from mlbench.devices.posix.owner import is_orphan, is_session

PREFIX = "mlbench-"
"""A container's name is this and a session's, which tells whose it is."""
_CALL_S = 20


def find_engine(wanted: str | None) -> str:
    choices = [wanted] if wanted else ["docker", "podman"]
    for engine in filter(shutil.which, choices):
        return engine
    raise LabFault(
        "no-engine",
        f"{' or '.join(choices)} was not found on the runner.",
        "Install it, or put it on PATH.",
        transient=False,
    )


def call(engine: str, *words: str, timeout: float = _CALL_S) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [engine, *words],
            env=without_tokens(os.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            start_new_session=True,
            check=False,
        )
    except (subprocess.TimeoutExpired, OSError):
        message = f"`{engine} {words[0]}` did not answer within {timeout:g} s."
        raise LabFault("frozen", message, f"Check `{engine} info`.") from None


def run_options(engine: str, spec: ContainerKeys, folder: Path) -> list[str]:
    """What `run` needs for a container as the lab file describes it."""
    options = ["--rm", "--interactive", "--pull=never", "--entrypoint=sh"]
    options.append(f"--user={spec.user or f'{os.getuid()}:{os.getgid()}'}")
    if engine == "podman" and os.getuid() and not spec.user:
        options.append("--userns=keep-id")  # or rootless podman gives our uid to another
    elif engine == "podman" and not any("--ulimit" in option for option in spec.options):
        options += _own_limits()
    options += [f"--volume={_volume(volume, folder)}" for volume in spec.volumes]
    for key in ("runtime", "network"):
        if value := getattr(spec, key):
            options.append(f"--{key}={value}")
    if spec.gpus and engine == "podman":
        options += [f"--device=nvidia.com/gpu={card.strip()}" for card in spec.gpus.split(",")]
    elif spec.gpus:  # docker reads a bare number as a count, and the value as CSV
        options.append("--gpus=all" if spec.gpus == "all" else f'--gpus="device={spec.gpus}"')
    return [*options, *["--privileged"] * spec.privileged, *spec.options]


def _own_limits() -> list[str]:
    """As root, podman asks for limits above ours, and fails on a runner that may not raise them."""
    if os.getuid():
        return []
    kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    highest = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}
    with suppress(OSError):  # podman first lowers its own limit to this
        highest["nproc"] = min(highest["nproc"], int(Path("/proc/sys/kernel/pid_max").read_text()))
    return [f"--ulimit={name}={most}:{most}" for name, most in highest.items() if most > 0]


def _volume(volume: str, folder: Path) -> str:
    source, _, rest = volume.partition(":")
    path = (folder / os.path.expanduser(source)).absolute()
    if not path.exists():  # docker would make it, empty and owned by root
        raise LabFault(
            "container",
            f"the volume {path} does not exist.",
            "Make it, or correct `volumes` in the lab file.",
            transient=False,
        )
    return f"{path}:{rest}"


def remove(engine: str, *names: str, timeout: float = _CALL_S) -> None:
    at_once = ["--time=0"] if engine == "podman" else []
    with suppress(LabFault):  # the next run tries again
        call(engine, "rm", "--force", "--volumes", *at_once, *names, timeout=timeout)


def remove_orphans(engine: str) -> None:
    """Removes the containers whose run is dead."""
    listing = call(engine, "ps", "--all", f"--filter=name={PREFIX}", "--format={{.Names}}").stdout
    sessions = {name: name.removeprefix(PREFIX) for name in listing.split()}
    if dead := [name for name, each in sessions.items() if is_session(each) and is_orphan(each)]:
        remove(engine, *dead)
