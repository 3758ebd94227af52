"""JMESPath that does not look away.

As specified, it drops null from a list and calls every comparison with null or NaN false. So
`max(layers[*].error)` and `layers[?error > limit]` would pass over the very layer that broke.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from jmespath.visitor import TreeInterpreter

from mlbench.base.search.repeated_keys import refuse_repeats
from mlbench.base.text import plural

Node = Any  # of jmespath's syntax tree: a dict with `type`, `children` and often `value`

_PROJECTIONS = ("projection", "value_projection", "filter_projection")
_CHOOSERS = ("max", "min", "avg", "sort")
_CHOOSERS_BY_KEY = ("max_by", "min_by", "sort_by")
_QUOTED_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE)
_ABSENT = object()


@dataclass
class Answer:
    value: Any = None
    parts: list[float] = field(default_factory=list)
    """The numbers that `max`, `min`, `avg` and their like made one of."""
    summed: list[float] = field(default_factory=list)
    """Those that `sum` added up."""
    doubts: list[str] = field(default_factory=list)
    """What the query passed over, which may be as it was meant."""
    of_nothing: bool = False
    """It summed an empty list, or held the items of one to a bound."""


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class StrictInterpreter(TreeInterpreter):
    def __init__(self, answer: Answer) -> None:
        super().__init__()
        self._answer = answer
        self._results: dict[int, list[Any]] = {}  # of the nodes being watched, by their id
        self._absent = False  # whether the last null stands for a key that is not there
        self._depth = 0  # of projections, whose items may differ in their keys

    def visit(self, node: Node, value: Any) -> Any:
        kind = node["type"]
        self._absent &= value is None
        if kind == "field":
            refuse_repeats(value, node["value"])
        if kind in _PROJECTIONS:
            self._depth += 1
            result = self._project(node, value)
            self._depth -= 1
        elif kind == "comparator" and node["value"] not in ("eq", "ne"):
            result = self._order(node, value)
        elif kind == "comparator" and node["value"] == "ne" and not self._depth:
            result = self._differ(node, value)
        elif kind == "function_expression":
            result = self._call(node, value)
        else:
            result = super().visit(node, value)
        if kind in ("field", "index") and value is not None:
            self._absent = not (isinstance(value, dict) and node["value"] in value)
        _refuse_nan(result, node["value"] if kind == "field" else "a value")
        if (results := self._results.get(id(node))) is not None:
            results.append(_ABSENT if result is None and self._absent else result)
        return result

    def _watch(self, parts: list[Node], node: Node, value: Any) -> tuple[Any, list[list[Any]]]:
        """The node's result, and all that each of its parts gave on the way."""
        self._results |= {id(part): [] for part in parts}
        result = super().visit(node, value)
        return result, [self._results.pop(id(part)) for part in parts]

    def _project(self, node: Node, value: Any) -> Any:
        source, item, *condition = node["children"]
        bounds = [each for part in condition for each in _bounds_in(part)]
        keys = [each for part in condition for each in _keys_equated_in(part)]
        result, ([base], items, *seen) = self._watch([source, item, *bounds, *keys], node, value)
        verdicts = seen[: len(bounds)]
        if node["type"] == "value_projection":
            refuse_repeats(base)
        for key, each in zip(keys, seen[len(bounds) :], strict=True):
            if each and all(found is _ABSENT for found in each):
                self._answer.doubts.append(f"found no item with the key {key['value']}.")
        if keys and not bounds and base == []:
            self._answer.doubts.append("looked at an empty list.")
        if any(map(is_number, items)):
            if None in items:
                raise ValueError("there is a null among the numbers")
            self._doubt_absent(items, "the number")
        for each in verdicts:
            if each and all(verdict is _ABSENT for verdict in each):
                raise ValueError("no item has the key that its filter compares")
            self._doubt_absent(each, "the key that its filter compares")
        self._answer.of_nothing |= bool(bounds) and base == []
        return result

    def _doubt_absent(self, results: list[Any], what: str) -> None:
        if count := sum(result is _ABSENT for result in results):
            self._answer.doubts.append(f"passed over {plural(count, 'item')} without {what}.")

    def _order(self, node: Node, value: Any) -> Any:
        result, ([left], [right]) = self._watch(node["children"], node, value)
        self._absent = left is _ABSENT or right is _ABSENT
        if result is None and not self._absent:
            raise ValueError("it compares a null, or something else that is no number")
        return result

    def _differ(self, node: Node, value: Any) -> Any:
        result, sides = self._watch(node["children"], node, value)
        if result and [_ABSENT] in sides:
            self._answer.doubts.append("compared a key that is not there, which differs from all.")
        return result

    def _call(self, node: Node, value: Any) -> Any:
        name, arguments = node["value"], node["children"]
        if name in _CHOOSERS_BY_KEY and arguments and arguments[-1]["type"] == "expref":
            result, (values,) = self._watch(arguments[-1]["children"], node, value)
        elif name in (*_CHOOSERS, "sum"):
            result, ([values],) = self._watch(arguments, node, value)
        elif name == "values" and len(arguments) == 1:
            result, ([whole],) = self._watch(arguments, node, value)
            refuse_repeats(whole)
            return result
        else:
            return super().visit(node, value)
        for each in values:
            _refuse_nan(each, f"a value in {name}()")
        if values and all(isinstance(v, str) and _QUOTED_NUMBER.fullmatch(v) for v in values):
            raise ValueError(f"{name}() would order numbers in quotes as text. Use to_number()")
        numbers = self._answer.summed if name == "sum" else self._answer.parts
        numbers.extend(filter(is_number, values))
        self._answer.of_nothing |= name == "sum" and not values
        return result


def _bounds_in(condition: Node) -> list[Node]:
    """A filter's comparisons by order."""
    if condition["type"] == "comparator":
        return [] if condition["value"] in ("eq", "ne") else [condition]
    if condition["type"] in ("or_expression", "not_expression", "and_expression"):
        return [bound for child in condition["children"] for bound in _bounds_in(child)]
    return []


def _keys_equated_in(condition: Node) -> list[Node]:
    """The keys that a filter compares by `==`. One that is misspelt would select nothing."""
    children = condition["children"]
    if condition["type"] == "comparator" and condition["value"] == "eq":
        return [child for child in children if child["type"] == "field"]
    if condition["type"] in ("or_expression", "and_expression"):
        return [key for child in children for key in _keys_equated_in(child)]
    return []


def _refuse_nan(value: Any, name: str) -> None:
    if isinstance(value, float) and math.isnan(value):
        raise ValueError(f"{name} is NaN, not a finite number")
