"""`mlbench runner-source`."""

from pathlib import Path

import click

_RUNTIMES = Path(__file__).parent.parent
_INCLUDE = '#include "../layers/runner.h"\n'


def runner_source(runtime: str) -> str:
    """As one file."""
    shared = (_RUNTIMES / "layers/runner.h").read_text("utf-8")
    return (_RUNTIMES / runtime / "runner.cpp").read_text("utf-8").replace(_INCLUDE, shared)


@click.command("runner-source")
@click.argument(
    "runtime", type=click.Choice(sorted(one.parent.name for one in _RUNTIMES.glob("*/runner.cpp")))
)
def command(runtime: str) -> None:
    """Print the C++ source of the runner that a layer recipe takes as its tool.

    Its first lines say how to build it.

    \b
    Example:
      mlbench runner-source ncnn > ncnn_runner.cpp
    """
    click.echo(runner_source(runtime), nl=False)
