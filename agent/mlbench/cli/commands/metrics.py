"""`mlbench metrics`: the figures in a runtime's benchmark output."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import InputError
from mlbench.base.text import format_size, one_line
from mlbench.metrics.log import Log, as_utf8
from mlbench.metrics.numbers import DecimalMark, show
from mlbench.metrics.runtime import RUNTIMES, Figure, Measurement, labels, measure


@click.command("metrics")
@click.argument("log", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print a list with every figure.")
@click.option(
    "--runtime",
    type=click.Choice(["auto", *RUNTIMES.names()]),
    default="auto",
    help="Read only this tool's output.",
)
@click.option(
    "--decimal",
    type=click.Choice(get_args(DecimalMark)),
    help="The decimal mark, for numbers such as 1,234 that can be read both ways.",
)
def command(log: Path, as_json: bool, runtime: str, decimal: DecimalMark | None) -> None:
    """Read the figures out of a runtime's benchmark output.

    It recognises the tool by itself, through logcat's prefixes too. LOG may be - for stdin.
    A log with no timing exits with 2.

    \b
    Example:
      mlbench metrics benchmark.log --json
    """
    found = [(tool, _doubted(result)) for tool, result in _read(log, runtime, decimal)]
    for tool, result in found:
        if result.error:
            click.echo(one_line(f'{log}: "{result.name or tool}" failed: {result.error}'), err=True)
    timed = [(tool, result) for tool, result in found if not result.error]
    if as_json:
        click.echo(json.dumps([_as_json(tool, result) for tool, result in timed], indent=2))
    elif timed:
        click.echo(_table(timed))
    if not timed:
        tools = ", ".join(RUNTIMES.names()) if runtime == "auto" else runtime
        raise InputError(
            f"{log} has no timing from: {tools}.",
            'Check that the benchmark ran to its end. For another tool, give a metric a "pattern".',
        )


def _read(log: Path, runtime: str, decimal: DecimalMark | None) -> list[tuple[str, Measurement]]:
    with as_utf8(Path("/dev/stdin") if str(log) == "-" else log) as output:
        if output.size > limits.LOG_BYTES:
            raise InputError(
                f"{log} is larger than the limit of {format_size(limits.LOG_BYTES)}.",
                "Cut it down to the benchmark's own lines.",
            )
        try:
            return measure(Log(output, decimal), runtime)
        except CaseFault as fault:
            remedy = fault.remedy.replace('"decimal"', "--decimal")
            raise InputError(f"{log}: {fault.message}", remedy) from None


def _doubted(result: Measurement) -> Measurement:
    value = result.figures.get(result.main, 0)
    if result.error or value > 0:
        return result
    return replace(result, error=f"{result.main} is {show(value)}, so nothing was measured")


def _as_json(tool: str, result: Measurement) -> dict[str, Any]:
    figures = {
        name: int(value) if name.endswith("count") else float(f"{value:.12g}")
        for name, value in result.figures.items()
    }
    # llama-bench's table times no whole test, only its tokens.
    latency = figures.get("latency_ms", figures.get("ms_per_token"))
    samples = [float(f"{sample:.12g}") for sample in result.samples_ms]
    first = {"name": result.name or tool, "latency_ms": latency, "runtime": tool}
    return (
        first
        | {**result.settings, **figures}
        | first
        | ({"samples_ms": samples} if samples else {})
    )


def _table(found: Sequence[tuple[str, Measurement]]) -> str:
    results = [result for _, result in found]
    columns = [name for name in get_args(Figure) if any(name in each.figures for each in results)]
    rows = [["runtime", "result", *columns]] + [
        [tool, one_line(label or result.name or "-", 60)]
        + [show(result.figures[name]) if name in result.figures else "-" for name in columns]
        for (tool, result), label in zip(found, labels(results), strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < 2 else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
