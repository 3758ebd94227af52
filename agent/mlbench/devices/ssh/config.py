"""Where and how to log in: the lab file's entry, over the SSH configuration."""

import getpass
import glob
import os
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import paramiko

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.base.text import read_text
from mlbench.devices.ssh.spec import SshSpec

_SETTING = re.compile(r"\s*(\w+)(?:\s*=\s*|\s+)(.*)")
_COMMENT = re.compile(r'("[^"]*")|\s#.*')
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?\[?(?P<host>.+?)\]?(?::(?P<port>\d+))?")
_DEFAULT_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa")
_DEEPEST = 8


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    user: str
    keys: tuple[Path, ...]
    named_key: bool
    """Whether the lab file names the one key, which must then be usable."""
    agent_too: bool
    known_hosts: tuple[Path, ...]
    host_key_alias: str | None = None
    proxy_command: str | None = None
    jump: "Login | None" = None

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}"


def misconfigured(message: str, remedy: str) -> LabFault:
    return LabFault("ssh-config", message, remedy, passing=False)


def host_path(path: str, folder: Path) -> Path:
    return folder / os.path.expanduser(path)


def resolve(spec: SshSpec, folder: Path) -> Login:
    file = host_path(spec.config or "~/.ssh/config", folder)
    try:
        text = _with_includes(file, 0) if spec.config or file.exists() else ""
        user, _, host = spec.host.rpartition("@")
        login = _look_up(text, host, spec.user or user, spec.port, 0)
    except InputError as error:
        raise misconfigured(error.message, error.remedy) from None
    except (paramiko.SSHException, ValueError, KeyError, ImportError) as error:
        remedy = "Correct it, or name a plainer file with `config` in the lab file."
        raise misconfigured(f"cannot use {file}: {error}.", remedy) from None
    key = (host_path(spec.key, folder),) if spec.key else ()
    known = (host_path(spec.known_hosts, folder),) if spec.known_hosts else ()
    return replace(
        login,
        keys=key or login.keys,
        named_key=bool(key),
        agent_too=login.agent_too and not key,
        known_hosts=known or login.known_hosts,
        jump=_sharing(login.jump, key, known),
    )


def _sharing(jump: Login | None, keys: tuple[Path, ...], known: tuple[Path, ...]) -> Login | None:
    """The entry's key and known hosts serve its jump hosts as well."""
    return jump and replace(
        jump,
        keys=keys + jump.keys,
        known_hosts=known + jump.known_hosts,
        jump=_sharing(jump.jump, keys, known),
    )


def _with_includes(file: Path, depth: int) -> str:
    """paramiko does not follow `Include`, and takes a comment after a value as part of it."""
    if depth > _DEEPEST:
        raise ValueError("its Include lines form a loop")
    lines, block = [], "Host *"
    for line in read_text(file, limits.MIB).splitlines():
        setting = _SETTING.match(line)
        keyword = setting[1].lower() if setting else ""
        if keyword not in ("proxycommand", "match"):
            line = _COMMENT.sub(r"\1", line)
        if keyword in ("host", "match"):
            block = line
        if not setting or keyword != "include":
            lines.append(line)
            continue
        for pattern in shlex.split(setting[2], comments=True):
            for path in sorted(glob.glob(str(host_path(pattern, Path.home() / ".ssh")))):
                lines += [_with_includes(Path(path), depth + 1), block]
    return "\n".join(lines)


def _look_up(config: str, host: str, user: str | None, port: int | None, depth: int) -> Login:
    if depth > _DEEPEST:
        raise ValueError("its ProxyJump lines form a loop")
    # The first value wins, and is then the one in `%p`, `%r` and `Match user` too.
    given = [f"{key} {value}\n" for key, value in (("User", user), ("Port", port)) if value]
    found = paramiko.SSHConfig.from_text("".join(given) + config).lookup(host)
    proxy = next((key for key in found if key in ("proxycommand", "proxyjump")), "")
    command = found[proxy] if proxy == "proxycommand" else None
    ssh_folder = Path.home() / ".ssh"
    keys = [Path(key).expanduser() for key in found.get("identityfile", [])]
    # paramiko has taken the quotes from a value that is one quoted path.
    known = found.get("userknownhostsfile", "none")
    if known in ("none", "/dev/null"):  # meant to turn the check off, which mlbench never does
        known = "~/.ssh/known_hosts"
    known_hosts = [known] if os.path.exists(os.path.expanduser(known)) else known.split()
    known_hosts += found.get("globalknownhostsfile", "/etc/ssh/ssh_known_hosts").split()
    return Login(
        host=found["hostname"],
        port=int(found.get("port", 22)),
        user=found.get("user") or getpass.getuser(),
        keys=tuple(keys or (ssh_folder / name for name in _DEFAULT_KEYS)),
        named_key=False,
        agent_too=found.get("identitiesonly", "no").lower() != "yes",
        known_hosts=tuple(Path(path.strip('"')).expanduser() for path in known_hosts),
        host_key_alias=found.get("hostkeyalias"),
        proxy_command=command and command.replace("%n", host).replace("%%", "%"),
        jump=_jumps(config, found[proxy], depth) if proxy == "proxyjump" else None,
    )


def _jumps(config: str, route: str, depth: int) -> Login | None:
    """The last host of a route, which is reached through those before it."""
    jump = None
    for hop in map(_JUMP.fullmatch, route.split(",") if route.lower() != "none" else []):
        if hop is None:
            raise ValueError(f'"{route}" is not a list of jump hosts')
        login = _look_up(config, hop["host"], hop["user"], int(hop["port"] or 0), depth + 1)
        jump = replace(login, jump=jump, proxy_command=None) if jump else login
    return jump
