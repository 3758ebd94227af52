"""Finds the lines by which a tool gives its verdict, in a log of any size."""

from collections.abc import Collection

from mlbench.base.output import Output
from mlbench.base.search.windows import lines_with


def first_lines(log: Output, signs: Collection[str]) -> dict[str, str]:
    """For each sign that the log holds, the first line with it."""
    found: dict[str, str] = {}
    for line in lines_with(signs, log.blocks()):
        found |= {sign: line.strip() for sign in signs if sign in line and sign not in found}
    return found
