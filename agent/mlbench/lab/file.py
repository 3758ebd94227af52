"""The lab file: the devices that a runner has."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetJsonSchemaHandler,
    SerializeAsAny,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue

from mlbench.base.errors import did_you_mean
from mlbench.base.spec import Spec, Version
from mlbench.devices.settings import Settings
from mlbench.devices.spec import DEVICE_KINDS, DeviceSpec
from mlbench.lab.selector import HOST


def _by_kind(entry: Any) -> DeviceSpec:
    if isinstance(entry, DeviceSpec):
        return entry
    kind = entry.get("kind") if isinstance(entry, dict) else None
    if not isinstance(kind, str):
        raise ValueError(f'a device needs a "kind". {did_you_mean("", DEVICE_KINDS.names())}')
    if kind not in DEVICE_KINDS:
        hint = did_you_mean(kind, DEVICE_KINDS.names())
        raise ValueError(f'unknown device kind "{kind}". {hint}')
    return DEVICE_KINDS[kind].model_validate(entry)


class _AnyKindSchema:
    def __get_pydantic_json_schema__(
        self, _schema: Any, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        kinds = [DEVICE_KINDS[kind] for kind in DEVICE_KINDS.built_in]
        for kind in kinds:
            kind.model_rebuild()
        return {"anyOf": [handler(kind.__pydantic_core_schema__) for kind in kinds]}


def _not_reserved(name: str) -> str:
    if name == HOST:
        raise ValueError(f'the name "{HOST}" is reserved for the runner itself. Choose another.')
    if not name.strip():
        raise ValueError("a device needs a name.")
    return name


_Name = Annotated[str, AfterValidator(_not_reserved)]
_Entry = Annotated[SerializeAsAny[DeviceSpec], BeforeValidator(_by_kind), _AnyKindSchema()]


class LabFile(Spec):
    """The devices of one runner. The host is always there too."""

    version: Version
    """The version of this format."""
    defaults: Settings = Settings.model_construct()
    """Settings for every device that does not give its own."""
    devices: dict[_Name, _Entry] = {}
    """The devices, by the names that stages use."""

    @model_validator(mode="after")
    def _clocks_have_one_owner(self) -> "LabFile":
        for name, spec in self.entries().items():
            if spec.clocks and (spec.slots or spec.kind == "container"):
                raise ValueError(
                    f'"{name}" cannot pin clocks, which its slots or containers share with '
                    'others. Remove its "clocks", or set them on the other devices only.'
                )
        return self

    def entries(self) -> dict[str, DeviceSpec]:
        """The devices with `defaults` filled in."""
        given = {key: getattr(self.defaults, key) for key in self.defaults.model_fields_set}
        return {
            name: spec.model_copy(
                update={key: given[key] for key in given.keys() - spec.model_fields_set}
            )
            for name, spec in self.devices.items()
        }
