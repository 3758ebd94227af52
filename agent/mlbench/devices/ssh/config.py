"""Where and how to log in: the lab file's entry, over the SSH configuration."""

import getpass
import glob
import os
import pwd
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import paramiko

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.base.secrets import without_tokens
from mlbench.base.text import one_line, read_text
from mlbench.devices.ssh.keys import SshKeys

_DEFAULT_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa")
_DEEPEST = 8
_TOOL_S = 10
_COMMENT = re.compile(r'("[^"]*")|\s#.*')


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
    return LabFault("ssh-config", message, remedy, transient=False)


def host_path(path: str, folder: Path) -> Path:
    return folder / os.path.expanduser(path)


def resolve(spec: SshKeys, folder: Path) -> Login:
    file = host_path(spec.config or "~/.ssh/config", folder)
    try:
        text = read_text(file, limits.MIB) if spec.config or file.exists() else ""
        user, _, host = spec.host.rpartition("@")
        login = _look_up(text, host, spec.user or user, spec.port, 0)
    except InputError as error:
        raise misconfigured(error.message, error.remedy) from None
    except (paramiko.SSHException, subprocess.SubprocessError, ValueError, ImportError) as error:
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


def _has_openssh() -> bool:
    """It refuses a user without a name, as `docker run --user` makes one."""
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        os.environ.setdefault("USER", str(os.getuid()))  # paramiko asks for it in every look-up
        return False
    return shutil.which("ssh") is not None


def _ask_openssh(config: str, host: str) -> subprocess.CompletedProcess[str]:
    """Through a copy, since it takes neither UTF-16 nor a byte order mark."""
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(config.encode(errors="replace"))
        copy.flush()
        done = subprocess.run(
            ["ssh", "-G", "-F", copy.name, "--", host],
            env=without_tokens(os.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TOOL_S,
            check=False,
        )
    done.stderr = done.stderr.replace(copy.name, "")
    return done


def _for_paramiko(config: str, depth: int = 0) -> Iterator[str]:
    """It does not follow `Include`, and takes a comment after a value as part of the value."""
    if depth > _DEEPEST:
        raise ValueError("its Include lines form a loop")
    block = "Host *"
    for line in config.splitlines():
        keyword, *value = re.split(r"[\s=]+", line.strip(), maxsplit=1)
        if keyword.lower() == "include":
            for pattern in shlex.split("".join(value), comments=True):
                for path in sorted(glob.glob(str(host_path(pattern, Path.home() / ".ssh")))):
                    yield from _for_paramiko(read_text(Path(path), limits.MIB), depth + 1)
                    yield block
            continue
        if keyword.lower() not in ("proxycommand", "match"):
            line = _COMMENT.sub(r"\1", line)
        block = line if keyword.lower() in ("host", "match") else block
        yield line


def _settings(config: str, host: str) -> dict[str, Any]:
    if not _has_openssh():  # a runner need not have it
        return dict(paramiko.SSHConfig.from_text("\n".join(_for_paramiko(config))).lookup(host))
    # Our own defaults follow $HOME, and those of ssh do not.
    done = _ask_openssh(f"IgnoreUnknown *\n{config}\nHost *\nUserKnownHostsFile none\n", host)
    if done.returncode:
        raise ValueError(one_line(re.sub(r"line \d+: ", "", done.stderr).strip(": \r\n"), 300))
    pairs = [line.partition(" ")[::2] for line in done.stdout.splitlines()]
    return {**dict(pairs), "identityfile": [value for key, value in pairs if key == "identityfile"]}


def _look_up(config: str, host: str, user: str | None, port: int | None, depth: int) -> Login:
    if depth > _DEEPEST:
        raise ValueError("its ProxyJump lines form a loop")
    # The first value wins, and is then the one in `%p`, `%r` and `Match user` too.
    given = [f"{key} {value}\n" for key, value in (("User", user), ("Port", port)) if value]
    found = _settings("".join(given) + config, host)
    user, port = found.get("user") or getpass.getuser(), int(found.get("port", 22))
    tokens = {"%": "%", "d": Path.home(), "h": found["hostname"], "n": host, "p": port, "r": user}

    def filled(text: str) -> str:
        """`ssh -G` leaves these for the moment of connecting."""
        known = tokens | {"u": getpass.getuser(), "l": os.uname().nodename} if "%" in text else {}
        return re.sub("%(.)", lambda token: str(known.get(token[1], token[0])), text)

    keys = found.get("identityfile") or [f"~/.ssh/{name}" for name in _DEFAULT_KEYS]
    known = found.get("userknownhostsfile", "none")
    if known in ("none", "/dev/null"):  # meant to turn the check off, which mlbench never does
        known = "~/.ssh/known_hosts"
    known_hosts = [known] if os.path.exists(os.path.expanduser(known)) else known.split()
    known_hosts += found.get("globalknownhostsfile", "/etc/ssh/ssh_known_hosts").split()
    return Login(
        host=found["hostname"],
        port=port,
        user=user,
        keys=tuple(Path(filled(key)).expanduser() for key in keys),
        named_key=False,
        agent_too=found.get("identitiesonly", "no").lower() != "yes",
        known_hosts=tuple(Path(path).expanduser() for path in known_hosts),
        host_key_alias=found.get("hostkeyalias"),
        proxy_command=filled(found.get("proxycommand") or ""),
        jump=_jumps(config, found.get("proxyjump", "none"), depth),
    )


def _jumps(config: str, route: str, depth: int) -> Login | None:
    """The last host of a route, which is reached through those before it."""
    jump = None
    for text in route.split(",") if route.lower() != "none" else []:
        hop = urlsplit(f"//{text.removeprefix('ssh://')}")
        name = re.sub(r"^.*@|:\d+$|[\[\]]", "", hop.netloc)  # `hostname` would lose its capitals
        login = _look_up(config, name, hop.username, hop.port, depth + 1)
        jump = replace(login, jump=jump, proxy_command=None) if jump else login
    return jump
