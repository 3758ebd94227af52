"""Which tensors of a quantized model can be saved without changing the kernels that run.

ONNX Runtime makes an integer kernel of an operator and the quantizing nodes around it, unless a
tensor between them is an output. It then runs the operator on floats, and says nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from .model_file import Graph, Node, rewired, simple_node

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


def is_quantized(graph: Graph) -> bool:
    return any(node.operator in (_DEQUANTIZE, "DynamicQuantizeLinear") for node in graph.nodes)


def inside_kernels(graph: Graph) -> set[str]:
    """The tensors that the application never holds. The same on every device, so sides pair."""
    users = graph.users()
    dequantized = {node.outputs[0] for node in graph.nodes if node.operator == _DEQUANTIZE}
    inside: set[str] = set()
    for node in reversed(graph.nodes):
        for name in node.outputs if node.operator != _DEQUANTIZE else ():
            takes_bias = node.operator == "MatMul" and dequantized.issuperset(node.inputs)
            folded = (_folds(user, name, inside, takes_bias) for user in users[name])
            if users[name] and all(folded):
                inside.add(name)
    return (inside | _of_dynamic_products(graph, users)).difference(
        graph.outputs, graph.constants()
    )


def _folds(user: Node, name: str, inside: Collection[str], takes_bias: bool) -> bool:
    if user.operator in ("Relu", "Clip"):
        return user.inputs[0] == name and user.outputs[0] in inside
    if user.operator == "Add":
        return takes_bias
    return user.operator == _QUANTIZE and user.inputs[0] == name


def _of_dynamic_products(graph: Graph, users: Mapping[str, Sequence[Node]]) -> set[str]:
    """From DynamicQuantizeLinear to the Mul that scales the integer product is one kernel."""
    inside: set[str] = set()
    for node in graph.nodes:
        if node.operator != "DynamicQuantizeLinear":
            continue
        if products := [one for one in users[node.outputs[0]] if one.operator == "MatMulInteger"]:
            casts = [one for product in products for one in users[product.outputs[0]]]
            casts = [one for one in casts if one.operator == "Cast"]
            scalings = {one.outputs[0] for cast in casts for one in users[cast.outputs[0]]}
            scales = [one for one in users[node.outputs[1]] if one.outputs[0] not in scalings]
            inside.update(
                name for one in (node, *products, *casts, *scales) for name in one.outputs
            )
    return inside


def dequantized_as(graph: Graph) -> dict[str, str]:
    """By the name of a float that is quantized, the tensor that has it as the next node sees it."""
    floats = {node.outputs[0]: node.inputs[0] for node in graph.nodes if node.operator == _QUANTIZE}
    return {
        floats[node.inputs[0]]: node.outputs[0]
        for node in graph.nodes
        if node.operator == _DEQUANTIZE and node.inputs[0] in floats
    }


def taps(graph: Graph, wanted: Collection[str]) -> tuple[dict[int, list[bytes]], dict[str, str]]:
    """Nodes to put in the place of others, and the tensors that then hold copies of others.

    On x86, a signed pair of QuantizeLinear and DequantizeLinear becomes an unsigned one, but only
    while nothing else reads either. So the pair is doubled, which is exact, and read in between.
    """
    users = graph.users()
    replaced, copies = {}, {}
    for place, quantize in enumerate(graph.nodes):
        if quantize.operator != _QUANTIZE:
            continue
        name = quantize.outputs[0]
        if name in graph.outputs or len(users[name]) != 1:
            continue
        (dequantize,) = users[name]
        restored = dequantize.outputs[0]
        readers = sum(user.uses.count(restored) for user in users[restored])
        if dequantize.operator != _DEQUANTIZE or readers + (restored in graph.outputs) != 1:
            continue
        if name not in wanted and (restored not in wanted or restored in graph.outputs):
            continue
        first, value, tap, apart, steps = (f"{name}:tap{number}" for number in range(5))
        replaced[place] = [
            rewired(quantize, quantize.inputs[0], first),
            rewired(dequantize, first, value),
            simple_node("Sum", value, tap),  # a copy that no optimization sees through
            rewired(quantize, tap, name),
            simple_node("Sum", tap, apart),
            rewired(quantize, apart, steps),
        ]
        copies[name] = steps
        if restored not in graph.outputs:
            copies[restored] = tap
    return replaced, copies
