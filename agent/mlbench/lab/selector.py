"""Which devices a stage may run on."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from mlbench.base.errors import did_you_mean
from mlbench.base.spec import OneOrMore, Spec
from mlbench.devices.spec import DEVICE_KINDS
from mlbench.results.device import Facts

HOST = "host"
_Text = Annotated[str, Field(min_length=1)]


class Selector(Spec):
    """A device's name, or what a device must be. Every key that is given must match."""

    name: _Text | None = None
    """The device's name in the lab file, or its serial when there is no lab file."""
    kind: str | None = None
    """`host`, `adb`, `ssh` or `container`."""
    labels: OneOrMore[str] = []
    """The device must have all of these."""
    abi: _Text | None = None
    """Matches any entry of the device's ABI list, such as `arm64-v8a`."""
    model: _Text | None = None
    """The device's model. `*` matches any text."""
    soc: _Text | None = None
    """The device's chip. `*` matches any text."""
    android: str | None = None
    """The Android version: `14` exactly, or `>=12`."""
    optional: bool = False
    """Skip the case, in place of an error, if the lab has no such device or never reaches one."""
    each: Literal["model", "device"] | None = None
    """Run one case on each matching `device`, or on each `model` among them."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str | None) -> str | None:
        if kind is not None and kind not in DEVICE_KINDS:
            hint = did_you_mean(kind, DEVICE_KINDS.names())
            raise ValueError(f'unknown device kind "{kind}". {hint}')
        return kind

    @field_validator("android")
    @classmethod
    def _known_version_form(cls, version: str | None) -> str | None:
        if version is not None and not _version(version.removeprefix(">=")):
            raise ValueError(f'"{version}" is not an Android version. Write 14 or ">=12".')
        return version

    def admits(self, name: str, kind: str, labels: Sequence[str]) -> bool:
        """Whether the device can match, from what is known without contacting it."""
        return (
            self.name in (None, name)
            and self.kind in (None, kind)
            and all(label in labels for label in self.labels)
        )

    @property
    def needs_facts(self) -> bool:
        return any((self.abi, self.model, self.soc, self.android))

    def fits(self, facts: Facts) -> bool:
        return (
            (self.abi is None or self.abi in facts.abis)
            and _like(facts.model, self.model)
            and _like(facts.soc, self.soc)
            and (self.android is None or _android_fits(self.android, facts.android))
        )

    def __str__(self) -> str:
        given = self.model_dump(exclude_defaults=True, exclude={"optional", "each"})
        if list(given) == ["name"]:
            return str(self.name)
        words = [
            f"{key}={'+'.join(value) if isinstance(value, list) else value}"
            for key, value in given.items()
        ]
        return ", ".join(words) or "any device"


def _like(fact: str, pattern: str | None) -> bool:
    return pattern is None or fact == pattern or fnmatchcase(fact.lower(), pattern.lower())


def _version(text: str) -> tuple[int, ...]:
    parts = text.strip().split(".")
    return tuple(map(int, parts)) if all(part.isdecimal() for part in parts) else ()


def _android_fits(wanted: str, actual: str) -> bool:
    have, want = _version(actual), _version(wanted.removeprefix(">="))
    if not have:
        return False
    have = (*have, 0, 0, 0)[: len(want)]
    return have >= want if wanted.startswith(">=") else have == want
