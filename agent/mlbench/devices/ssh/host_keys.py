"""Verifies a host key against the known hosts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

import paramiko

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.base.shell import quote
from mlbench.base.text import guess_encoding, read_bytes
from mlbench.devices.ssh.config import Login, misconfigured


@dataclass(frozen=True)
class _Known:
    kind: str
    key: str
    revoked: bool
    place: str


class KnownKeys:
    """The keys on file for one host."""

    def __init__(self, login: Login) -> None:
        self._login = login
        default = login.host if login.port == 22 else f"[{login.host}]:{login.port}"
        self._name = (login.host_key_alias or default).lower()
        self._keys: list[_Known] = []
        for file in filter(lambda path: path.exists(), login.known_hosts):
            try:
                data = read_bytes(file, 64 * limits.MIB)
            except InputError as error:
                raise misconfigured(error.message, error.remedy) from None
            text = data.decode(guess_encoding(data), errors="replace")
            for number, line in _lines_about(self._name, text):
                words = line.split()
                marker = words.pop(0) if line.startswith("@") else ""
                if len(words) >= 3 and marker in ("", "@revoked"):
                    self._keys.append(_Known(words[1], words[2], bool(marker), f"{file}:{number}"))

    def knows_kind(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm
        return any(known.kind == kind and not known.revoked for known in self._keys)

    def verify(self, key: paramiko.PKey) -> None:
        same = [known for known in self._keys if known.key == key.get_base64()]
        if same and not any(known.revoked for known in same):
            return
        login, offered = self._login, f"{key.get_name()} {key.fingerprint}"
        file = quote(str(login.known_hosts[0]))
        scan = f"`ssh-keyscan -p {login.port} {quote(login.host)} >> {file}`"
        others = [known for known in self._keys if not known.revoked]
        if conflicts := [known for known in same if known.revoked] or others:
            raise LabFault(
                "changed-host-key",
                f"the host key of {self._name} has changed, or was revoked: it offers {offered}, "
                f"which {conflicts[0].place} does not allow.",
                "If the device was reinstalled, run "
                f"`ssh-keygen -R {quote(self._name)} -f {file}`, then {scan}.",
                transient=False,
            )
        raise LabFault(
            "unknown-host-key",
            f"the host key of {self._name} is unknown: {offered} is not in {file}.",
            f"Check that fingerprint on the device, then add it to known_hosts with {scan}.",
            transient=False,
        )


def _lines_about(host: str, text: str) -> Iterator[tuple[int, str]]:
    """paramiko knows neither patterns nor `@revoked`, and a runner need not have `ssh-keygen`."""
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        names = [word for word in line.split()[:2] if not word.startswith("@")]
        if names and not line.startswith("#") and _is_named(host, names[0]):
            yield number, line


def _is_named(host: str, names: str) -> bool:
    with suppress(ValueError, AssertionError):
        if names.startswith("|1|"):
            return paramiko.HostKeys.hash_host(host, names) == names
    patterns = names.lower().replace("[", "[[]").split(",")
    fitting = [pattern for pattern in patterns if fnmatchcase(host, pattern.removeprefix("!"))]
    return bool(fitting) and not any(pattern.startswith("!") for pattern in fitting)
