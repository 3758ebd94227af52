"""The JSON Schemas of the manifest, the lab file and results.json, made from the models."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from mlbench.checks.check import CHECKS
from mlbench.lab.file import LabFile
from mlbench.manifest.model import Manifest, Stage
from mlbench.manifest.recipe import RECIPES
from mlbench.monitors.monitor import MONITORS
from mlbench.results.run import RunResult

Schema = dict[str, Any]

_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}
_ANCHORS = {"patternProperties": {"^x-": {"description": "Passed over: a place for YAML anchors."}}}
_SCALAR = ["string", "number", "boolean"]
_EXPRESSION = {"type": "string", "pattern": r"\$\{\{"}
_SHORT_FORMS = {
    "ExpectedFailure": "string",
    "PushSpec": "string",
    "Selector": "string",
}
_CELLS = {"type": ["array", "string"], "items": {"type": "object"}}
_MATRIX = {
    "properties": {
        "include": _CELLS | {"description": "Cells to add, or keys to add to matching cells."},
        "exclude": _CELLS | {"description": "Cells to leave out."},
    },
    "additionalProperties": {
        "anyOf": [
            {"type": ["array", *_SCALAR]},
            {
                "type": "object",
                "additionalProperties": False,
                "properties": {
                    "glob": {"type": "string", "description": "One value for each matching file."},
                    "list": {"type": "string", "description": "One value for each line of a file."},
                },
            },
        ]
    },
}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _definitions(*models: type[BaseModel]) -> tuple[list[Schema], dict[str, Schema]]:
    """A reference to each model, and all definitions."""
    references, schema = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/definitions/{model}",
        schema_generator=_Untitled,
    )
    return [references[model, "validation"] for model in models], schema["$defs"]


def manifest_schema() -> Schema:
    checks = {kind: CHECKS[kind] for kind in sorted(CHECKS.built_in)}
    recipes = {name: RECIPES[name] for name in sorted(RECIPES.built_in)}
    monitors = {kind: MONITORS[kind] for kind in sorted(MONITORS.built_in)}
    (_, stage_ref, *refs), found = _definitions(
        Manifest, Stage, *checks.values(), *recipes.values(), *monitors.values()
    )
    ref_of = dict(zip([*checks, *recipes, *monitors], refs, strict=True))
    top = found.pop("Manifest")
    found = {name: _as_written(schema, _EXPRESSION) for name, schema in found.items()}
    keys = found["Stage"]["properties"]
    keys["matrix"] = {"type": "object", "description": keys["matrix"]["description"], **_MATRIX}
    keys["uses"] = {
        "description": keys["uses"]["description"],
        "anyOf": [{"enum": list(recipes)}, {"type": "string"}],
    }
    keys["checks"] = {
        "description": keys["checks"]["description"],
        "type": "array",
        "items": {
            "type": "object",
            "minProperties": 1,
            "maxProperties": 1,
            "properties": {kind: ref_of[kind] for kind in checks},
        },
    }
    monitor = {"type": ["string", "object"], "properties": {k: ref_of[k] for k in monitors}}
    keys["monitors"] = {
        "description": keys["monitors"]["description"],
        "anyOf": [monitor, {"type": "array", "items": monitor}],
    }
    found["Stage"]["allOf"] = [
        {
            "if": {"required": ["uses"], "properties": {"uses": {"const": name}}},
            "then": {"properties": {"with": ref_of[name]}},
        }
        for name in recipes
    ]
    for name, short in _SHORT_FORMS.items():
        found[name]["type"] = ["object", short]
    top["properties"]["stages"]["additionalProperties"] = stage_ref
    top["required"].remove("stages")
    top["anyOf"] = [{"required": ["stages"]}, {"required": ["include"]}]
    return {**_DRAFT, **top, **_ANCHORS, "title": "mlbench manifest", "definitions": found}


def lab_schema() -> Schema:
    found = {name: _as_written(each, None) for name, each in _definitions(LabFile)[1].items()}
    top = found.pop("LabFile")
    return {**_DRAFT, **top, **_ANCHORS, "title": "mlbench lab file", "definitions": found}


def results_schema() -> Schema:
    found = _definitions(RunResult)[1]
    for schema in found.values():
        _allow_special_floats(schema)
    return {**_DRAFT, **found.pop("RunResult"), "title": "mlbench results", "definitions": found}


def _allow_special_floats(schema: Any) -> None:
    """JSON has no NaN or infinity, so results spell them as text."""
    if isinstance(schema, dict) and schema.get("type") == "number":
        schema.update(type=["number", "string"], pattern="^(NaN|-?Infinity)$")
    elif isinstance(schema, dict | list):
        for child in schema.values() if isinstance(schema, dict) else schema:
            _allow_special_floats(child)


def _as_written(schema: Schema, expression: Schema | None) -> Schema:
    """Widens a model's schema to what an editor sees: its YAML types every scalar by looks."""
    schema = dict(schema)
    if "properties" in schema:
        keys = schema["properties"]
        schema["properties"] = {name: _key_as_written(keys[name], expression) for name in keys}
    for part in ("items", "additionalProperties"):
        if isinstance(schema.get(part), dict):
            schema[part] = _key_as_written(schema[part], expression)
    if "anyOf" in schema:
        schema["anyOf"] = [_key_as_written(choice, expression) for choice in schema["anyOf"]]
    if schema.get("type") == "string" and "enum" not in schema and "const" not in schema:
        schema["type"] = _SCALAR
    return schema


def _key_as_written(schema: Schema, expression: Schema | None) -> Schema:
    schema = _as_written(schema, expression)
    about = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    choices = schema.pop("anyOf") if "anyOf" in schema else [schema]
    if schema.pop("x-one", False):
        choices += [each["items"] for each in choices if "items" in each]
    kind = schema.get("type")
    if kind == "number":  # YAML 1.1 takes 1e-3 for text
        choices.append({"type": "string", "pattern": r"^[-+.\d]+[eE][-+]?\d+$"})
    typed = kind in ("integer", "number", "boolean", "array", "object")
    if expression and (typed or "enum" in schema or "$ref" in schema):
        choices.append(expression)
    return about | (choices[0] if len(choices) == 1 else {"anyOf": choices})


SCHEMAS = {"manifest.json": manifest_schema, "lab.json": lab_schema, "results.json": results_schema}
