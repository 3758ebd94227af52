"""What `llama-eval-callback` prints of each tensor: the ends of each axis, and the sum."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from mlbench.base import limits
from mlbench.base.text import one_line, read_text
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.storage import gathered
from mlbench.tensors.tensor import BadTensor, Opened, Tensor

SUFFIXES: tuple[str, ...] = ()

_NODE = re.compile(
    r"^(?:\w*cb_eval|ggml_debug): +(?P<name>\S.{0,200}?) = \(\w+\) +(?P<operator>\w+)\(.*$",
    re.MULTILINE,
)
_SUM = re.compile(r"^ *sum = (\S+)\s*\n", re.MULTILINE)
_VALUE = re.compile(r"-?(?:\d+\.\d+|nan|inf)")


def recognises(file: Opened) -> bool:
    return bool(_NODE.search(file.head.replace(b"\0", b"").decode("ascii", "ignore")))


def read(file: Opened) -> list[Tensor]:
    text = read_text(Path(file.path), limits.JSON_BYTES)
    nodes, seen = list(_NODE.finditer(text)), Counter[str]()
    tensors = []
    for node, end in zip(nodes, [*(each.start() for each in nodes[1:]), len(text)], strict=False):
        body = text[node.end() : end]
        if not (total := _SUM.search(body)) and end < len(text) and "[" not in body:
            continue  # a quantized tensor, whose values are not printed
        if not total or not _VALUE.fullmatch(total[1]):
            cause = f'the values of "{one_line(node["name"])}" are cut off.'
            raise BadTensor(file.path, cause, "Save all of stdout, without stderr.")
        seen[name := node["name"]] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        values = _VALUE.findall(body, 0, total.start())
        tensors += [
            _tensor(file.path, name, node["operator"], values),
            _tensor(file.path, f"{name} (sum)", node["operator"], [total[1]]),
        ]
    return tensors


def _tensor(path: str, name: str, operator: str, printed: list[str]) -> Tensor:
    values = np.array([float(each) for each in printed], "<f4")
    return Tensor(
        path,
        lambda resources: gathered([values], values.nbytes, resources, BadTensor(path, "changed.")),
        stored_bytes=values.nbytes,
        dtype=DTYPES["float32"],
        shape=values.shape,
        name=name,
        named=True,
        member=True,
        operator=operator,
    )
