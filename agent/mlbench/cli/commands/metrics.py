"""`mlbench metrics`: the figures in a runtime's benchmark output."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import InputError
from mlbench.base.text import format_size, one_line
from mlbench.metrics.extract.results import timing_hint
from mlbench.metrics.log import Log, as_utf8
from mlbench.metrics.numbers import DecimalMark, show
from mlbench.metrics.operators.profile import PROFILES, Operator, operators_of
from mlbench.metrics.runtime import RUNTIMES, Figure, Measurement, labels, measure


@click.command("metrics")
@click.argument("log", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print a list with every figure.")
@click.option("--operators", is_flag=True, help="Read a profile: the time of each operator.")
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
def command(
    log: Path, as_json: bool, operators: bool, runtime: str, decimal: DecimalMark | None
) -> None:
    """Read the figures out of a runtime's benchmark output.

    It recognises the tool by itself, through logcat's prefixes too. LOG may be - for stdin.
    A log with no timing exits with 2.

    \b
    Example:
      mlbench metrics benchmark.log --json
      mlbench metrics profile.json --operators
    """
    with _opened(log) as path:
        if operators:
            _show_operators(log, operators_of(path, runtime, decimal), as_json)
            return
        with as_utf8(path) as output:
            found = [
                (tool, _doubted(each)) for tool, each in measure(Log(output, decimal), runtime)
            ]
    for tool, result in found:
        if result.error:
            click.echo(one_line(f'{log}: "{result.name or tool}" failed: {result.error}'), err=True)
        elif fallback := result.placement.fallback:
            click.echo(one_line(f'{log}: warning: "{result.name or tool}": {fallback}.'), err=True)
    timed = [(tool, result) for tool, result in found if not result.error]
    if as_json:
        click.echo(json.dumps([_as_json(tool, result) for tool, result in timed], indent=2))
    elif timed:
        click.echo(_table(timed))
    if not timed:
        tools = ", ".join(RUNTIMES.names()) if runtime == "auto" else runtime
        raise InputError(
            f"{log} has no timing from: {tools}.",
            'Check that the benchmark ran to its end. For another tool, give a metric a "pattern".'
            + timing_hint(runtime),
        )


@contextmanager
def _opened(log: Path) -> Iterator[Path]:
    """Readers go over a log several times, so a pipe is copied."""
    with ExitStack() as stack:
        path = Path("/dev/stdin") if str(log) == "-" else log
        if not path.is_file():
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            with path.open("rb") as pipe:
                while copy.tell() <= limits.LOG_BYTES and (block := pipe.read(limits.MIB)):
                    copy.write(block)
            copy.flush()
            path = Path(copy.name)
        if path.stat().st_size > limits.LOG_BYTES:
            raise InputError(
                f"{log} is larger than the limit of {format_size(limits.LOG_BYTES)}.",
                "Cut it down to the benchmark's own lines.",
            )
        try:
            yield path
        except CaseFault as fault:
            remedy = fault.remedy.replace('"decimal"', "--decimal")
            raise InputError(f"{log}: {fault.message}", remedy) from None


def _show_operators(log: Path, operators: Sequence[Operator], as_json: bool) -> None:
    if not operators:
        raise InputError(
            f"{log} has no time for any operator.",
            f"Turn on the runtime's profiler. These are read: {', '.join(PROFILES.names())}.",
        )
    if as_json:
        click.echo(json.dumps([_operator_json(each) for each in operators], indent=2))
        return
    total = sum(each.ms for each in operators)
    rows = [
        [
            one_line(each.name, 70),
            one_line(each.type or "-", 40),
            one_line(each.device or "-", 24),
            show(each.ms),
            f"{each.ms / (total or 1):.1%}",
        ]
        for each in sorted(operators, key=lambda each: -each.ms)
    ]
    click.echo(_aligned([["operator", "type", "device", "ms", "share"], *rows], words=3))


def _operator_json(operator: Operator) -> dict[str, Any]:
    return {
        "name": operator.name,
        "type": operator.type or None,
        "ms": float(f"{operator.ms:.12g}"),
        "device": operator.device or None,
    } | ({} if operator.instruction is None else {"instruction": operator.instruction})


def _doubted(result: Measurement) -> Measurement:
    value, fallback = result.figures.get(result.main, 0), result.placement.fallback
    if fallback and fallback.kind == "lost":
        return replace(result, error=str(fallback))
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
    share, fallback = result.placement.accelerated_percent, result.placement.fallback
    return (
        first
        | {**result.settings, **figures}
        | first
        | ({} if share is None else {"accelerated_percent": share})
        | ({"fallback": fallback.message} if fallback else {})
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
    return _aligned(rows, words=2)


def _aligned(rows: Sequence[Sequence[str]], words: int) -> str:
    """The first columns hold words, and the others numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < words else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
