"""The manifest's models. A `Stage` is validated once per case, with its expressions filled in."""

import re
from contextlib import suppress
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from mlbench.base import shell
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.extensions.registry import Registry
from mlbench.base.globs import WorkPath
from mlbench.base.secrets import is_token_name
from mlbench.base.spec import Duration, OneOrMore, Spec, Version
from mlbench.checks.check import CHECKS, Check
from mlbench.devices.settings import DeviceSettings
from mlbench.lab.selector import HOST, Selector
from mlbench.manifest.push import PushSpec
from mlbench.metrics.operators.spec import OperatorsSpec
from mlbench.metrics.spec import MetricSpec, PairedSpec
from mlbench.monitors.monitor import MONITORS, Monitor

_FIRST_COMMAND = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("not a variable's name. Use letters, digits and underscores.")
    if is_token_name(name):
        raise ValueError("GitHub's tokens never reach a stage. Use it in an earlier workflow step.")
    return name


def _command(value: Any) -> str:
    if isinstance(value, str) and value.strip():
        if not _FIRST_COMMAND.search(value):
            raise ValueError("the script holds only comments. Add a command, or use `skip`.")
        return str(value)
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        # The empty quotes keep a first word such as `a=b` or `if` from being shell syntax.
        plain_name = re.fullmatch(r"[\w.-]*/[\w./-]*", value[0])
        return ("" if plain_name else "''") + shell.join(value)
    raise ValueError("give a shell script, or a list of arguments.")


def _reason(value: Any) -> Any:
    word = value.strip().lower() if isinstance(value, str) else value
    if word in ("true", "yes", "on", "1"):
        raise ValueError("give the reason as text; reports show it.")
    return "" if word in ("false", "no", "off", "0", "none", "null", "~", "") else value


def _tag(tag: str) -> str:
    if "," in tag:
        raise ValueError(f'--tags could never select "{tag}". Write a list: [{tag}].')
    return tag


def _artifact(value: Any) -> bool | list[str]:
    with suppress(ValidationError):
        return TypeAdapter(bool).validate_python(value)
    return list(TypeAdapter(OneOrMore[WorkPath]).validate_python(value))


def _one_check(value: Any) -> dict[str, Check]:
    return _one_kind(value, CHECKS, "check", "log: {contains: ok}")


def _one_monitor(value: Any) -> dict[str, Monitor]:
    written = {value: {}} if isinstance(value, str) else value
    return _one_kind(written, MONITORS, "monitor", "power: {rail: gpu}")


def _one_kind(value: Any, kinds: Registry[Any], noun: str, example: str) -> dict[str, Any]:
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError(
            f"a {noun} is one kind with its keys indented below it, such as `- {example}`."
        )
    ((kind, keys),) = value.items()
    if kind not in kinds:
        hint = did_you_mean(kind, kinds.names()) or "Install the package that provides it."
        raise ValueError(f'unknown {noun} "{kind}". {hint}')
    try:
        return _kind_reader(kinds[kind]).validate_python({kind: keys or {}})
    except InputError as error:  # a plug-in that does not load
        raise ValueError(str(error)) from None


@cache
def _kind_reader(model: type[Spec]) -> TypeAdapter[dict[str, Any]]:
    """Reads the kind too, so that it is part of the place of each mistake."""
    one_kind: Any = GenericAlias(dict, (str, model))
    return TypeAdapter(one_kind)


Environment = dict[Annotated[str, AfterValidator(_variable_name)], str]
Script = Annotated[str, PlainValidator(_command, json_schema_input_type=str | list[str])]
Reason = Annotated[str, BeforeValidator(_reason)]
ExitCode = Annotated[int, Field(ge=0, le=255)]
_THE_HOST = Selector.model_construct(name=HOST)


class ExpectedFailure(Spec):
    """A known failure. The case passes, flagged, while it fails, and fails once it passes."""

    reason: Reason
    """Why it fails. When this is empty, no failure is expected."""
    contains: str = ""
    """Text that the failure's message must hold; any other failure stays red."""

    @model_validator(mode="before")
    @classmethod
    def _from_reason(cls, value: Any) -> Any:
        return {"reason": value} if isinstance(value, str) else value


class Stage(Spec):
    """One command on one kind of device, for each cell of a matrix."""

    # Factories, because pydantic would deep-copy a plain default for every case.
    device: Selector = Field(default_factory=lambda: _THE_HOST)
    """Where it runs: a device's name, or what the device must be. The default is `host`."""
    matrix: dict[str, Any] = Field(default_factory=dict)
    """Lists of values by key; each combination is a case. Also `include` and `exclude`."""
    needs: OneOrMore[str] = Field(default_factory=list)
    """Stages whose cases must pass first: those that agree on the matrix keys they share."""
    vars: dict[str, Any] = Field(default_factory=dict)
    """Values for `${{ vars.NAME }}` in this stage alone."""
    tags: OneOrMore[Annotated[str, AfterValidator(_tag)]] = Field(default_factory=list)
    """Words by which `--tags` selects it."""
    paths: OneOrMore[str] = Field(default_factory=list)
    """Globs of the files it depends on. `--changed-since` skips it when none of them changed."""
    checkout: Annotated[str, Field(min_length=1)] | None = None
    """The revision whose files the work folder starts with: `base`, `head` or any git ref."""
    cache: bool = False
    """Reuse an earlier run's log and files while the tree, pushes, command and env are the same."""
    push: OneOrMore[PushSpec] = Field(default_factory=list)
    """Host files, folders and downloads to put in the work folder."""
    env: Environment = Field(default_factory=dict)
    """Environment variables for the command."""
    run: Script = ""
    """A POSIX shell script that stops at its first failing line, or a list of arguments."""
    run_on: Literal["device", "host"] = "device"
    """With `host`, the command runs on the runner while the case holds its device."""
    setup: Script = ""
    """A script that runs once on each device, before this stage's first case there."""
    teardown: Script = ""
    """A script that runs on each device after this stage's last case there, whatever happened."""
    device_settings: DeviceSettings | None = None
    """What holds on the device during this stage. The earlier values come back afterwards."""
    timeout: Annotated[Duration, Field(gt=0)] = 1800
    """The time limit of each process run: seconds, or a form such as `5m`."""
    repeat: int = Field(default=1, ge=1)
    """How often the command runs; with `paired`, the fewest pairs. Each run gives one sample."""
    pull: OneOrMore[WorkPath] = Field(default_factory=list)
    """Globs in the work folder to keep, for you and for later stages. Each must match."""
    artifact: Annotated[
        bool | list[str], PlainValidator(_artifact, json_schema_input_type=bool | OneOrMore[str])
    ] = True
    """Which pulled files the action uploads: all, none, or those that these globs name."""
    symbols: OneOrMore[str] = Field(default_factory=list)
    """Host files, folders or globs with unstripped builds, which name the frames of a crash."""
    checks: list[
        Annotated[dict[str, Check], PlainValidator(_one_check, json_schema_input_type=dict)]
    ] = Field(default_factory=list)
    """What must hold after each run."""
    metrics: dict[str, MetricSpec] = Field(default_factory=dict)
    """Figures to read from each run, by name, with their gates."""
    operators: OperatorsSpec | None = None
    """Profiles the command in runs of their own, so that a slowdown names its operators."""
    monitors: OneOrMore[
        Annotated[
            dict[str, Monitor],
            PlainValidator(_one_monitor, json_schema_input_type=str | dict[str, Any]),
        ]
    ] = Field(default_factory=list)
    """What watches the device during each run: a kind, or a kind with its keys."""
    paired: PairedSpec | None = None
    """Runs a base and a candidate in turns on one device, and compares their metrics."""
    ok_exit_codes: OneOrMore[ExitCode] = Field(default=[0], min_length=1)
    """The exit codes that are not a failure."""
    skip: Reason = ""
    """A reason not to run it. When this is empty, it runs."""
    skip_exit_code: Annotated[int, Field(ge=1, le=255)] | None = None
    """The exit code by which the command says that it does not apply, such as 77."""
    retries: int = Field(default=0, ge=0, le=10)
    """How often a failed case is tried again. A pass after that is reported as flaky."""
    expect_failure: ExpectedFailure | None = None
    """Marks a known failure, with its reason."""
    uses: str | None = None
    """A recipe, in place of `run`."""
    parameters: dict[str, Any] = Field(default_factory=dict, alias="with")
    """The recipe's parameters."""

    @model_validator(mode="after")
    def _fits_together(self) -> "Stage":
        if self.skip_exit_code in self.ok_exit_codes:
            raise ValueError("`skip_exit_code` is also in `ok_exit_codes`. Choose another.")
        if self.paired and not self.metrics:
            raise ValueError("`paired` compares metrics, and there are none. Add `metrics`.")
        if not self.monitors and not self.uses and any(m.monitor for m in self.metrics.values()):
            raise ValueError("a metric reads a monitor's value, and there is none. Add `monitors`.")
        has_memory = "memory" in dict(self.each_monitor())
        if self.run_on == "host" and (
            has_memory or any(m.peak_memory for m in self.metrics.values())
        ):
            raise ValueError(
                "under `run_on: host`, the peak memory would be the host tool's. Remove it."
            )
        return self

    @property
    def has_setup(self) -> bool:
        return bool(self.setup or self.teardown or self.device_settings)

    def each_check(self) -> list[tuple[str, Check]]:
        return [item for entry in self.checks for item in entry.items()]

    def each_monitor(self) -> list[tuple[str, Monitor]]:
        return [item for entry in self.monitors for item in entry.items()]


class Manifest(Spec):
    """What mlbench runs, where, and what must hold afterwards."""

    version: Version
    """The version of this format."""
    name: str = ""
    """The name in reports and on GitHub. The default is `mlbench`."""
    vars: dict[str, Any] = {}
    """Values for `${{ vars.NAME }}`. `--set NAME=VALUE` overrides them."""
    env: dict[str, Any] = {}
    """Environment variables for every stage."""
    include: OneOrMore[str] = []
    """Other manifest files, or globs, whose `stages`, `vars`, `env` and `secrets` are added."""
    secrets: OneOrMore[str] = []
    """Variables whose values are masked in all that mlbench writes or sends."""
    stages: dict[str, Any] = Field(min_length=1)
    """The stages, by name."""
