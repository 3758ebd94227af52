"""Turns the action's inputs into a command line."""

import json
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from mlbench.base.errors import InputError, did_you_mean
from mlbench.github.api.token import take_token
from mlbench.github.event import current_event, dig, read_payload
from mlbench.github.settings import digest, job_label

# The inputs that become an option of the same name, for each command.
_OPTIONS = {
    "run": ("lab", "out", "tags", "shard", "baseline", "base", "statuses"),
    "merge": ("out", "statuses"),
    "publish": ("statuses",),
}
_SWITCHES = ("check", "comment", "fail-on-lab-error")
_ONLY_FOR_RUN = ("manifest", "lab", "set", "tags", "shard", "baseline", "base", "bisect")


def command_line(inputs: Mapping[str, str], label: str) -> list[str]:
    """`inputs` holds those that are not empty."""
    command = inputs.get("command", "run")
    if command not in _OPTIONS:
        raise InputError(f'the input command is "{command}".', did_you_mean(command, _OPTIONS))
    for name in ("results",) if command == "run" else _ONLY_FOR_RUN:
        if name in inputs:
            raise InputError(f"the input {name} does not go with `command: {command}`.")
    _is_on(inputs, "upload")  # action.yml reads it, and would take a typo for false
    words = [command, f"--label={label}"]
    words += [f"--{name}={inputs[name]}" for name in _OPTIONS[command] if name in inputs]
    words += [f"--{'' if _is_on(inputs, n) else 'no-'}{n}" for n in _SWITCHES if n in inputs]
    words += [f"--set={line.strip()}" for line in inputs.get("set", "").split("\n") if line.strip()]
    if _is_on(inputs, "changed-only") and command == "run" and (base := _base_commit()):
        words.append(f"--changed-since={base}")
    try:
        words += shlex.split(inputs.get("args", ""))
    except ValueError as error:
        raise InputError(f"the input args cannot be split: {error}.", "Check its quotes.") from None
    if command != "run":
        return [*words, "--", *_result_folders(inputs.get("results", ""), command)]
    return [*words, "--", inputs["manifest"]] if "manifest" in inputs else words


def label_of(inputs: Mapping[str, str]) -> str:
    """Unique in the workflow run. The shard is left out, as all shards share one baseline."""
    shard = inputs.get("shard", "")
    cell = [
        f"{key}={value if isinstance(value, str) else json.dumps(value, sort_keys=True)}"
        for key, value in sorted(_matrix(inputs.get("matrix", "null")).items())
        if not (shard and ("shard" in key.lower() or value == shard))
    ]
    label = inputs.get("label") or job_label(cell)
    use = _count_use(f"{label} {shard}")
    return label if use == 1 else f"{label} #{use}"


def _matrix(text: str) -> dict[str, Any]:
    """Outside a matrix it is `null`. What is no JSON mapping still sets the job apart."""
    with suppress(ValueError):
        if isinstance(values := json.loads(text) or {}, dict):
            return values
    return {"matrix": text}


def _count_use(key: str) -> int:
    """A job may use the action more than once. RUNNER_TEMP is emptied between jobs."""
    if not (folder := os.environ.get("RUNNER_TEMP")):
        return 1
    marks = ((use, Path(folder, f"mlbench-use-{digest(key)}-{use}")) for use in count(1))
    use, mark = next(pair for pair in marks if not pair[1].exists())
    mark.touch()
    return use


def _is_on(inputs: Mapping[str, str], name: str) -> bool:
    value = inputs.get(name, "false")
    if value.lower() not in ("true", "false"):
        raise InputError(f'the input {name} is "{value}".', "Write true or false.")
    return value.lower() == "true"


def _base_commit() -> str | None:
    if (event := current_event()).from_comment:
        from mlbench.github.api.pull_request import base_commit  # httpx is slow to import

        return base_commit(event, take_token())
    payload = read_payload()
    base: str | None = dig(payload, "pull_request.base.sha") or dig(payload, "merge_group.base_sha")
    return base


def _result_folders(results: str, command: str) -> list[str]:
    """download-artifact gives each artifact a folder, unless there is only one."""
    if not results:
        raise InputError(f"`command: {command}` needs the input results.", "Name the folder.")
    top = Path(results)
    found = [*top.glob("results.json")] or sorted(top.glob("*/results.json"))
    if not found:
        raise InputError(
            f"{top} holds no results.json.",
            "Check that the jobs uploaded their artifacts, and that a step downloads them.",
        )
    if command == "publish" and len(found) > 1:
        raise InputError(f"{top} holds {len(found)} results.", "Download one artifact, by name.")
    return [str(path.parent) for path in found]
