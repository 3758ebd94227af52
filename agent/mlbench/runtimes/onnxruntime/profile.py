"""The JSON trace of `enable_profiling` and of `onnxruntime_perf_test -p`."""

import json
import re
from collections.abc import Hashable, Iterator
from typing import Any

from mlbench.base import limits
from mlbench.metrics.log import Log
from mlbench.metrics.numbers import finite, unreadable
from mlbench.metrics.operators.profile import CPU, Operator, averaged

_SUFFIX = "_kernel_time"
_EVENT = re.compile(r'\{\s*"(?:cat|args|name|dur|ph|pid|tid|ts)"\s*:')
_ON_CPU = ("CPU", "Xnnpack", "Dnnl", "ACL", "ArmNN")


def read(log: Log) -> list[Operator]:
    return averaged(_inferences(log)) if log.has(_SUFFIX + '"') else []


def _inferences(log: Log) -> Iterator[list[tuple[Hashable, Operator]]]:
    calls: list[tuple[Hashable, Operator]] = []
    latest: dict[str, float] = {}
    runs = 0
    for event in _events(log):
        name, about = str(event.get("name")), event.get("args")
        if name == "model_run":
            yield calls
            calls, latest, runs = [], {}, runs + 1
        elif event.get("cat") == "Node" and name.endswith(_SUFFIX):
            about = about if isinstance(about, dict) else {}
            thread, start = str(event.get("tid")), finite(event.get("ts", 0))
            # An event is written when it ends, so an If or a Loop follows the nodes inside it.
            if latest.get(thread, start) > start:
                continue
            latest[thread] = start
            provider = str(about.get("provider", "")).removesuffix("ExecutionProvider")
            operator = Operator(
                name.removesuffix(_SUFFIX),
                finite(event.get("dur")) / 1000,
                str(about.get("op_name", "")),
                CPU if provider in _ON_CPU else provider,
            )
            calls.append(((name, operator.type, str(about.get("node_index"))), operator))
    if not runs:  # else the rest is an inference cut off by the profiler's limit on events
        yield calls


def _events(log: Log) -> Iterator[dict[str, Any]]:
    """One at a time, and amid other output, since a script may print the file."""
    decode, text = json.JSONDecoder().raw_decode, ""
    for block in log.output.blocks():
        text, at = text + block, 0
        while start := _EVENT.search(text, at):
            try:
                event, at = decode(text, start.start())
            except (ValueError, RecursionError):
                break
            yield event
        text = text[start.start() :] if start else text[max(at, len(text) - limits.KIB) :]
        if len(text) > 2 * limits.LOG_LINE_BYTES:
            break
    if _EVENT.search(text):
        raise unreadable(
            "the profile's JSON is cut off, or has other output inside it.",
            "Let the session end its profiling, and read the file that it wrote.",
        )
