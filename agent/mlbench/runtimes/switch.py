"""For a recipe's parameter that holds a feature's settings, or just turns the feature on."""

from typing import Any

from pydantic import BeforeValidator

_SWITCHES: dict[str, Any] = {"true": {}, "yes": {}, "false": None, "no": None, "": None}


def or_switch(settings: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda value: _SWITCHES.get(str(value).lower(), value),
        json_schema_input_type=settings | bool | None,
    )
