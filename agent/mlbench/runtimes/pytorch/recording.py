"""Saves each operator's result as a PyTorch model runs. Part of the program dump_layers.py."""

import inspect
import json
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

if TYPE_CHECKING:
    from mlbench.runtimes.pytorch import source_lines
else:
    import source_lines

LAYERS = "layers"


class Refusal(Exception):
    """The cause, and what to do."""


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


class Dump:
    """Writes each result at once, since a later operator may overwrite it."""

    def __init__(self) -> None:
        os.mkdir(LAYERS)
        self.entries: list[dict[str, Any]] = []
        self.uses = Counter[str]()

    def add(self, module: str, operator: str, line: str, result: Any) -> None:
        for tensor in tensors_in(result):
            tensor = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
            name = f"{module}/{operator}" if module else operator
            self.uses[name] += 1
            flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.reshape(-1))
            with open(f"{LAYERS}/values.bin", "ab") as stream:
                stream.write(flat.view(torch.uint8).numpy().data)
            entry = {
                "name": name if self.uses[name] == 1 else f"{name}#{self.uses[name]}",
                "file": "values.bin",
                "dtype": str(tensor.dtype).removeprefix("torch."),
                "shape": list(tensor.shape),
                "source": line,
            }
            self.entries.append(entry)

    def close(self) -> None:
        if not self.entries:
            raise Refusal("the model computes nothing from its inputs.", "Check `model`.")
        with open(f"{LAYERS}/tensor-index.json", "w", encoding="utf-8") as stream:
            json.dump(self.entries, stream, indent=0)


def run_program(program: Any, inputs: dict[str, Any], dump: Dump) -> None:
    """An exported program is a graph, and each node knows its module and line."""
    module = program.module()
    from_inputs: set[Any] = set()

    class Recorder(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Any) -> Any:
            result = super().run_node(node)
            if node.op == "placeholder" or from_inputs.intersection(node.all_input_nodes):
                from_inputs.add(node)
            operator = getattr(node.target, "__name__", "").partition(".")[0]
            if node in from_inputs and node.op == "call_function" and operator != "getitem":
                path = [*(node.meta.get("nn_module_stack") or {"": [""]}).values()][-1][0]
                line = source_lines.line_of(node.meta.get("stack_trace") or "")
                dump.add(path, operator.strip("_"), line, result)
            return result

    # An input that is no tensor was fixed by the export, and its node holds the value.
    nodes = [node for node in module.graph.nodes if node.op == "placeholder"]
    arguments = [inputs[node.name] if node.name in inputs else node.meta["val"] for node in nodes]
    Recorder(module).run(*arguments, enable_io_processing=False)


def run_module(module: Any, inputs: dict[str, Any], dump: Dump) -> None:
    """Hooks tell which module runs. A function mode sees each call, `x + y` included."""
    running = [""]
    from_inputs = WeakIdKeyDictionary(dict.fromkeys(inputs.values()))
    for path, part in list(module.named_modules())[1:]:
        part.register_forward_pre_hook(lambda *_, path=path: running.append(path))
        part.register_forward_hook(lambda *_: running.pop() and None)

    class Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            read = {id(one): (one, one._version) for one in tensors_in([args, kwargs])}
            result = call(*args, **(kwargs or {}))
            if any(one in from_inputs for one, _ in read.values()):
                changed = [one for one, version in read.values() if one._version != version]
                new = [one for one in tensors_in(result) if id(one) not in read] or changed
                from_inputs.update(dict.fromkeys(new))
                dump.add(running[-1], call.__name__.strip("_"), _calling_line(), new)
            return result

    try:
        inspect.signature(module.forward).bind(**inputs)
        args, kwargs = [], inputs
    except TypeError:
        args, kwargs = list(inputs.values()), {}
    with Recorder():
        module(*args, **kwargs)


def _calling_line() -> str:
    for frame, line in traceback.walk_stack(sys._getframe()):
        path = frame.f_code.co_filename
        if os.path.dirname(path) != os.path.dirname(__file__) and source_lines.is_the_users(path):
            return f"{os.path.basename(path)}:{line}"
    return ""
