"""Finds the lines by which a tool gives its verdict, in a log of any size."""

from collections.abc import Collection

from mlbench.base.output import Output


def first_lines(log: Output, signs: Collection[str]) -> dict[str, str]:
    """For each sign that the log holds, the first line with it."""
    found: dict[str, str] = {}
    for block in log.blocks():
        for sign in signs:
            if sign not in found and (at := block.find(sign)) >= 0:
                start = block.rfind("\n", 0, at) + 1
                found[sign] = block[start:].partition("\n")[0].strip()
    return found
