"""Ties instructions to the module and the line that they come from.

An ETRecord is a zip archive. Only its JSON members are read, so none of its pickles is loaded.
"""

import json
import zipfile
import zlib
from typing import Any

from mlbench.base.text import format_size
from mlbench.runtimes.executorch.limits import ETRECORD_GRAPH_BYTES
from mlbench.runtimes.pytorch.source_lines import line_of
from mlbench.tensors.tensor import BadTensor

_MARK, _GRAPH = b"ETRECORD_V0", "edge_dialect_exported_program"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_UNEXPECTED = (AttributeError, LookupError, StopIteration, TypeError, ValueError)


def is_etrecord(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") and head[30:].startswith(_MARK)


def read_sources(path: str, method: str = "forward") -> dict[int, str]:
    """By instruction, such as `block.conv at net.py:8`."""
    try:
        with zipfile.ZipFile(path) as archive:
            methods = _json(archive, "debug_handle_map")
            method = method if method in methods else next(iter(methods))
            name = f"{_GRAPH}/{method}" if f"{_GRAPH}/{method}" in archive.namelist() else _GRAPH
            nodes = _json(archive, name)["graph_module"]["graph"]["nodes"]
        known = {str(node["metadata"].get("debug_handle")): _source(node) for node in nodes[::-1]}
        return {
            int(instruction): _joined([known.get(str(handle), "") for handle in _listed(handles)])
            for instruction, handles in methods[method].items()
        }
    except (*_DAMAGE, *_UNEXPECTED):
        raise BadTensor(path, "not an ETRecord, or it is damaged.", "Save it again.") from None


def _json(archive: zipfile.ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > ETRECORD_GRAPH_BYTES:
        cause = f"its {name} is past the limit of {format_size(ETRECORD_GRAPH_BYTES)}."
        raise BadTensor(str(archive.filename), cause, "Leave the ETRecord out.")
    return json.loads(archive.read(name))


def _listed(handles: Any) -> list[Any]:
    return handles if isinstance(handles, list) else [handles]


def _source(node: Any) -> str:
    """A module stack is `key,path,class;…`, from the outside in."""
    innermost = node["metadata"].get("nn_module_stack", "").rpartition(";")[2].split(",")
    module = innermost[-2] if len(innermost) >= 3 else ""
    return " at ".join(filter(None, (module, line_of(node["metadata"].get("stack_trace", "")))))


def _joined(sources: list[str]) -> str:
    """A delegate's call stands for many operators."""
    known = list(filter(None, sources))
    return " to ".join(dict.fromkeys(known[:1] + known[-1:]))
