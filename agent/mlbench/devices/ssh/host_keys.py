"""Verifies a host key. paramiko's own reader knows neither patterns nor `@revoked`."""

import base64
import hashlib
import re
from dataclasses import dataclass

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
            text = data.decode(guess_encoding(data[:4]), errors="replace")
            for number, line in enumerate(text.splitlines(), start=1):
                self._add(line.split(), f"{file}:{number}")

    def _add(self, words: list[str], place: str) -> None:
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        if len(words) >= 3 and marker in ("", "@revoked") and _names(words[0], self._name):
            self._keys.append(_Known(words[1], words[2], bool(marker), place))

    def knows_kind(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm
        return any(known.kind == kind and not known.revoked for known in self._keys)

    def verify(self, key: paramiko.PKey) -> None:
        same = [known for known in self._keys if known.key == key.get_base64()]
        if same and not any(known.revoked for known in same):
            return
        digest = base64.b64encode(hashlib.sha256(key.asbytes()).digest()).decode().rstrip("=")
        login, offered = self._login, f"{key.get_name()} SHA256:{digest}"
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
                passing=False,
            )
        raise LabFault(
            "unknown-host-key",
            f"the host key of {self._name} is unknown: {offered} is not in {file}.",
            f"Check that fingerprint on the device, then add it to known_hosts with {scan}.",
            passing=False,
        )


def _names(patterns: str, host: str) -> bool:
    if patterns.startswith("|1|"):
        try:
            return paramiko.HostKeys.hash_host(host, patterns) == patterns
        except (ValueError, AssertionError):
            return False
    matching = [pattern for pattern in patterns.lower().split(",") if _fits(pattern, host)]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _fits(pattern: str, host: str) -> bool:
    expression = re.escape(pattern.removeprefix("!")).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, host) is not None
