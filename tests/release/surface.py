"""Lists the names that users' files and programs depend on, one line for each.

python -m tests.release.surface >tests/fixtures/vN/surface.txt    pins a release
"""

import inspect
import json
import re
from importlib import import_module

import click
import mlbench
import yaml
from mlbench.cli.main import cli

from tests.support import PROJECT

PLUG_IN_MODULES = {
    "base.cause": ["CaseFault", "Cause", "LabFault"],
    "base.errors": ["Cancelled", "InputError", "MlbenchError"],
    "base.output": ["Output"],
    "checks.check": ["Check", "CheckContext"],
    "devices.host": ["HostSpec"],
    "devices.protocol": [
        "Channel",
        "Device",
        "Entry",
        "Exit",
        "Push",
        "Reply",
        "Sink",
        "Transfer",
        "WentDown",
        "Workspace",
    ],
    "devices.spec": ["DeviceSpec"],
    "metrics.log": ["Log"],
    "metrics.runtime": ["Measurement"],
    "results.device": ["Facts", "Health"],
    "tensors.dtypes": ["DType", "DTYPES"],
    "tensors.formats.detect": ["Format"],
    "tensors.storage": ["FileStorage", "MemoryStorage", "Storage", "gathered"],
    "tensors.tensor": [
        "BadTensor",
        "NotATensor",
        "Opened",
        "Tensor",
        "check_size",
        "checked_shape",
    ],
}


def commands():
    context = click.Context(cli)
    for name in cli.list_commands(context):
        for parameter in cli.get_command(context, name).params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"command {name} {flag}"
                for choice in getattr(parameter.type, "choices", ()):
                    yield f"command {name} {flag} {choice}"


def action():
    definition = yaml.safe_load((PROJECT / "action.yml").read_text("utf-8"))
    for name, field in definition["inputs"].items():
        yield f"action input {name} default={field.get('default')!r}"
    for name in definition["outputs"]:
        yield f"action output {name}"


def keys(node, schema, path, parents=()):
    """By the path that a user writes, so that the models' own names can change."""
    if not isinstance(node, dict):
        return
    if (reference := node.get("$ref")) and reference not in parents:
        target = schema
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from keys(target, schema, path, (*parents, reference))
    for value in node.get("enum", [node["const"]] if "const" in node else []):
        yield f"{path}={value}"
    for name, child in node.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from keys(child, schema, f"{path}.{name}", parents)
    for child in (node.get("items"), node.get("additionalProperties")):
        yield from keys(child, schema, f"{path}.*", parents)
    branches = [branch for word in ("anyOf", "oneOf", "allOf") for branch in node.get(word, [])]
    for branch in (*branches, node.get("if"), node.get("then"), node.get("else")):
        yield from keys(branch, schema, path, parents)


def file_formats():
    for name in ("manifest", "lab", "results"):
        schema = json.loads((PROJECT / f"schemas/{name}.json").read_text("utf-8"))
        yield from keys(schema, schema, f"key {name}")


def causes():
    """The codes that are both explained to users and present in the source."""
    source = "".join(file.read_text("utf-8") for file in PROJECT.glob("agent/**/*.py"))
    for row in re.findall(r"^\| (`.*?) \|", (PROJECT / "docs/causes.md").read_text("utf-8"), re.M):
        for code in re.findall(r"`([a-z-]+)`", row):
            if f'"{code}"' in source:
                yield f"cause {code}"


def members(path, value):
    yield f"python {path}"
    if inspect.isfunction(value):
        yield from (f"python {path}({name})" for name in inspect.signature(value).parameters)
    elif inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith("mlbench")]
        for base in ours:
            for name in {*vars(base), *inspect.get_annotations(base)}:
                if name == "__init__" or not name.startswith(("_", "model_")):
                    yield from members(f"{path}.{name}", vars(base).get(name))


def python():
    for name in mlbench.__all__:
        yield from members(f"mlbench.{name}", getattr(mlbench, name))
    for module, names in PLUG_IN_MODULES.items():
        for name in names:
            value = getattr(import_module(f"mlbench.{module}"), name)
            yield from members(f"mlbench.{module}.{name}", value)


def surface():
    return sorted({*commands(), *action(), *file_formats(), *causes(), *python()})


if __name__ == "__main__":
    print("\n".join(surface()))
