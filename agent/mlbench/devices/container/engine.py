"""The command lines of docker and podman."""

import os
import resource
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.secrets import without_tokens
from mlbench.devices.container.spec import ContainerSpec

_LABEL = "mlbench.owner"
_CALL_S = 20


def find_engine(wanted: str | None) -> str:
    choices = [wanted] if wanted else ["docker", "podman"]
    for engine in filter(shutil.which, choices):
        return engine
    raise LabFault(
        "no-engine",
        f"{' or '.join(choices)} was not found on the runner.",
        "Install it, or put it on PATH.",
        passing=False,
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


def run_options(engine: str, spec: ContainerSpec, folder: Path) -> list[str]:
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
    return [f"--ulimit={name}={most}:{most}" for name, most in highest.items() if most > 0]


def _volume(volume: str, folder: Path) -> str:
    source, _, rest = volume.partition(":")
    path = (folder / os.path.expanduser(source)).absolute()
    if not path.exists():  # docker would make it, empty and owned by root
        raise LabFault(
            "container",
            f"the volume {path} does not exist.",
            "Make it, or correct `volumes` in the lab file.",
            passing=False,
        )
    return f"{path}:{rest}"


def _pid_space() -> str:
    """Runners that share an engine can judge only the pids that they can see."""
    with suppress(OSError):
        return f"{socket.gethostname()}-{os.stat('/proc/self/ns/pid').st_ino}"
    return socket.gethostname()


def owner_label() -> str:
    return f"--label={_LABEL}={_pid_space()}"


def remove(engine: str, *names: str, timeout: float = _CALL_S) -> None:
    at_once = ["--time=0"] if engine == "podman" else []
    with suppress(LabFault):  # the next run tries again
        call(engine, "rm", "--force", "--volumes", *at_once, *names, timeout=timeout)


def remove_orphans(engine: str) -> None:
    """Removes the containers whose run is dead. A container's name ends in its run's pid."""
    ours = f"--filter=label={_LABEL}={_pid_space()}"
    names = call(engine, "ps", "--all", ours, "--format={{.Names}}").stdout.split()
    if orphans := [name for name in names if _is_dead(name.rpartition("-")[2])]:
        remove(engine, *orphans)


def _is_dead(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except (OSError, ValueError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
