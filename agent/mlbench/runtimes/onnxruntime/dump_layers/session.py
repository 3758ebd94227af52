"""Opens and runs a session on the execution providers that were asked for, and on no others."""

from __future__ import annotations

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnxruntime

from . import narrow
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
# Those that compute on quantized values, unlike those that only convert or move them.
_INTEGER_KERNEL = re.compile("^Q(?!uantizeLinear|uick)|Integer|NBits|DynamicQuantize(?!Linear)")


class Kernel(NamedTuple):
    provider: str
    operator: str
    dtype: str
    """Of its first input."""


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


def open_session(path: str, job: Mapping[str, Any], profiled: bool) -> Any:
    providers = providers_of(job)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(
        onnxruntime.GraphOptimizationLevel, _LEVELS[job["optimization"]]
    )
    options.intra_op_num_threads = job["threads"] or 0
    options.enable_profiling = profiled or providers != [
        _CPU
    ]  # the profile says where each node ran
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


def run(session: Any, outputs: Sequence[str], feed: Mapping[str, Any]) -> Any:
    values = dict(feed)
    for one in (*session.get_inputs(), *session.get_overridable_initializers()):
        if one.name in feed and (name := narrow.name_in(one.type)):
            values[one.name] = _narrow_value(feed[one.name], name)
    try:
        return session.run(outputs, values)
    except Exception as error:
        raise Refusal(f"{RUNTIME} cannot run the model: {error}") from None


def _narrow_value(values: Any, name: str) -> Any:
    if not hasattr(onnxruntime.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise Unequipped(f"{RUNTIME} cannot be given {name} inputs.", "Install 1.20 or later.")
    bits = narrow.to_bits(values, name)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, narrow.CODES[name])


def profile(session: Any) -> dict[str, Kernel]:
    """Ends the profile, if there is one, and gives what ran, by node."""
    if not (path := session.end_profiling()):
        return {}
    with open(path, encoding="utf-8", errors="replace") as stream:
        events = json.load(stream)
    os.remove(path)
    ran = {}
    for event in events:
        if (about := event.get("args", {})).get("provider"):
            dtype = next((key for one in about.get("input_type_shape", ()) for key in one), "")
            kernel = Kernel(about["provider"], about.get("op_name", ""), dtype)
            ran[f"{event['name']} {about.get('node_index')}"] = kernel
    return ran


def integer_kernels(ran: Mapping[str, Kernel]) -> Counter[Kernel]:
    return Counter(kernel for kernel in ran.values() if _INTEGER_KERNEL.search(kernel.operator))


def placement(ran: Mapping[str, Kernel], job: Mapping[str, Any]) -> str:
    """Where the nodes ran, in words. A provider may start, and then leave them all to the CPU."""
    providers = providers_of(job)
    if providers == [_CPU]:
        return _CPU
    nodes = defaultdict(list)
    for kernel in ran.values():
        nodes[kernel.provider].append(kernel.operator)
    shares = ", ".join(f"{name} ({len(found)} nodes)" for name, found in nodes.items())
    if providers[0] not in nodes:
        raise Refusal(
            f"{providers[0]} took none of the model's nodes, so it was not tested.",
            f"They ran on {shares or 'no provider'}. Check which operators and shapes it supports.",
        )
    if _CPU in nodes and _CPU not in providers:
        operators = ", ".join(sorted(set(nodes[_CPU])))
        raise Refusal(
            f"some nodes fell back to the CPU: {operators}.",
            f"They ran on {shares}. To allow that, add `cpu` to `providers`.",
        )
    return shares
