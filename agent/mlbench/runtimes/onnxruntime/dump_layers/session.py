"""Opens a session on the execution providers that were asked for, and on no others."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import onnxruntime

from .refusal import Refusal, Unequipped

_SUFFIX = "ExecutionProvider"
_CPU = "CPUExecutionProvider"
_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
RUNTIME = f"ONNX Runtime {onnxruntime.__version__}"


def providers_of(job: Mapping[str, Any]) -> list[str]:
    """Their full names: `cuda` is CUDAExecutionProvider."""
    available = onnxruntime.get_available_providers()
    known = {name.lower(): name for name in (*onnxruntime.get_all_providers(), *available)}
    offer = f"It has {', '.join(available)}."
    providers = []
    for word in job["providers"]:
        name = known.get(word.lower()) or known.get((word + _SUFFIX).lower())
        if not name:
            raise Refusal(f'{RUNTIME} knows no execution provider "{word}".', offer)
        if name not in available:
            raise Unequipped(
                f"{RUNTIME} on this device was built without {name}.",
                f"{offer} Install a build that has it, or select another device.",
            )
        providers.append(name)
    return providers


def open_session(path: str, job: Mapping[str, Any]) -> Any:
    providers = providers_of(job)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(
        onnxruntime.GraphOptimizationLevel, _LEVELS[job["optimization"]]
    )
    options.intra_op_num_threads = job["threads"] or 0
    options.enable_profiling = providers != [_CPU]  # the profile says where each node ran
    for key, value in job["session_config"].items():
        options.add_session_config_entry(key, value)
    settings = [job["provider_options"].get(word, {}) for word in job["providers"]]
    try:
        session = onnxruntime.InferenceSession(
            path, options, providers, settings, enable_fallback=False
        )
    except Exception as error:  # its exceptions have no base class of their own
        raise Refusal(f"{RUNTIME} cannot load the model: {error}") from None
    session.disable_fallback()
    for name in providers:
        if name not in session.get_providers():
            raise Unequipped(
                f"{name} did not start on this device.",
                "The log says why. Check its driver and its libraries.",
            )
    return session


def placement(session: Any, job: Mapping[str, Any]) -> str:
    """Where the nodes ran, in words. A provider may start, and then leave them all to the CPU."""
    providers = providers_of(job)
    if providers == [_CPU]:
        return _CPU
    path = session.end_profiling()
    with open(path, encoding="utf-8", errors="replace") as stream:
        events = json.load(stream)
    os.remove(path)
    nodes = defaultdict(set)
    for event in events:
        if event.get("args", {}).get("provider"):
            nodes[event["args"]["provider"]].add((event["name"], event["args"].get("op_name", "")))
    shares = ", ".join(f"{name} ({len(found)} nodes)" for name, found in nodes.items())
    if providers[0] not in nodes:
        raise Refusal(
            f"{providers[0]} took none of the model's nodes, so it was not tested.",
            f"They ran on {shares or 'no provider'}. Check which operators and shapes it supports.",
        )
    if _CPU in nodes and _CPU not in providers:
        operators = ", ".join(sorted({operator for _, operator in nodes[_CPU]}))
        raise Refusal(
            f"some nodes fell back to the CPU: {operators}.",
            f"They ran on {shares}. To allow that, add `cpu` to `providers`.",
        )
    return shares
