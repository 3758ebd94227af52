"""Records what a run was asked, and reads that back for a rerun."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mlbench.app.ci import Revision
from mlbench.app.request import Request
from mlbench.base.errors import InputError
from mlbench.base.masking import MASK
from mlbench.base.secrets import masked, masker
from mlbench.manifest.document import Document, without_anchor_keys
from mlbench.plan.choice import Choice
from mlbench.results.run import Invocation

_PATHS = ("manifest", "lab", "history")
_PLAIN = {
    "baseline": str,
    "base": str,
    "jobs": int,
    "fail_fast": bool,
    "keep": bool,
    "update_expected": bool,
    "strict_junit": bool,
}
_FROM_VARIABLE = f"{MASK}$"
"""Stands for a secret setting, before the name of the variable that held it."""


def invocation_of(
    request: Request,
    document: Document,
    root: Path,
    revision: Revision,
    checkouts: Mapping[str, str],
) -> Invocation:
    """`checkouts` has the commit for each value of the stages' `checkout`."""
    settings = _by_name(request.choice.settings)
    given = {name: getattr(request, name) for name in (*_PATHS, *_PLAIN)} | asdict(request.choice)
    given |= {"settings": [f"{name}={_stored(value)}" for name, value in settings.items()]}
    del given["shard"]  # the result has it
    manifest = dict(without_anchor_keys(document.data))
    stages = manifest.pop("stages")
    digests = {
        "manifest": _digest(manifest),
        # Each runner has its checkout in another place.
        "settings": _digest({k: masked(v).replace(str(root), "") for k, v in settings.items()}),
        "selection": _digest(request.choice.changed_since),
    }
    read = re.findall(r"\benv\.([\w-]+)", json.dumps(document.data, default=str))
    if variables := {name: masked(os.environ[name]) for name in read if name in os.environ}:
        digests["variables"] = _digest(variables)  # which may differ between shards
    return Invocation(
        checkouts=dict(checkouts),
        options=json.loads(json.dumps({k: v for k, v in given.items() if v}, default=str)),
        digests=digests | ({"checkout": revision.checkout} if revision.checkout else {}),
        stages={name: _digest(stage) for name, stage in stages.items()},
    )


def resumed(request: Request, earlier: Invocation | None) -> Request:
    """The earlier run's request, with what this one gives besides. Its selection is not touched."""
    stored: dict[str, Any] = earlier.options if earlier else {}
    try:
        choice = TypeAdapter(Choice).validate_python(stored)
        kinds: dict[str, Any] = _PLAIN | dict.fromkeys(_PATHS, Path)
        taken = {
            name: TypeAdapter(kind).validate_python(stored[name])
            for name, kind in kinds.items()
            if name in stored
            and (not getattr(request, name) or (name == "lab" and request.lab_is_default))
        }
    except ValidationError:
        raise InputError(f"the options in {request.out} are damaged.", "Run it all anew.") from None
    given = _by_name(request.choice.settings)
    kept = [
        f"{k}={_restored(k, v)}" for k, v in _by_name(choice.settings).items() if k not in given
    ]
    return replace(
        request, choice=replace(choice, settings=[*kept, *request.choice.settings]), **taken
    )


def _by_name(settings: Sequence[str]) -> dict[str, str]:
    return dict(setting.partition("=")[::2] for setting in settings)


def _stored(value: str) -> str:
    if (shown := masker().text(value)) == value:
        return value
    holders = (_FROM_VARIABLE + name for name, held in os.environ.items() if held == value)
    return next(holders, shown)


def _restored(name: str, value: str) -> str:
    if value.startswith(_FROM_VARIABLE):
        value = os.environ.get(value.removeprefix(_FROM_VARIABLE), value)
    if MASK in value:
        raise InputError(
            f"the value of --set {name} is secret, so it was not kept.", "Give it again."
        )
    return value


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:16]
