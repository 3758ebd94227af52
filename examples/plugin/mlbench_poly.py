"""A plug-in for mlbench that adds a whole runtime: Poly, a toy that evaluates polynomials.

`poly_run MODEL X...` prints its time, and writes each step of Horner's rule to `dump/`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import mlbench


def parse(log: mlbench.Log) -> Iterator[mlbench.Measurement]:
    took = re.compile(r"poly: (?P<latency_ms>[\d.]+) us")
    for line in log.lines("poly: "):
        if figures := log.figures(took, line, scale=0.001):
            yield mlbench.Measurement(figures)


class Dump:
    """A signature, the number of values, then the values as float32."""

    SUFFIXES = ()

    def recognises(self, file: "mlbench.Opened") -> bool:
        return file.head.startswith(b"\x89PLY")

    def read(self, file: "mlbench.Opened") -> list["mlbench.Tensor"]:
        shape, held = (int.from_bytes(file.read(4, 4), "little"),), file.size - 8
        mlbench.check_size(file.path, "float32", shape, 4 * shape[0], held)
        dtype = mlbench.DTYPES["float32"]
        return [mlbench.Tensor(file.path, offset=8, stored_bytes=held, dtype=dtype, shape=shape)]


def read_graph(path: str) -> dict[str, tuple[str, tuple[str, ...]]]:
    steps = range(1, len(Path(path).read_text().split()) + 1)
    return {f"step{number}": ("MultiplyAdd", (f"step{number - 1}",)) for number in steps}


class CompareSteps(mlbench.Recipe):
    """Runs two models, and names the first step at which they differ."""

    expected: str
    actual: str
    tool: str = "poly_run"

    def expand(self, context: mlbench.RecipeContext) -> dict[str, dict[str, Any]]:
        def step(model: str) -> dict[str, Any]:
            push = [{"from": self.tool, "to": "poly_run"}, {"from": model, "to": "model.poly"}]
            return {"push": push, "run": "./poly_run model.poly 0.5 1 2"}

        sides = {"expected": "${{ needs.expected.dir }}/dump", "actual": "dump"}
        judged = {"needs": "expected", "checks": [{"tensors": sides | {"graph": self.expected}}]}
        return {
            "expected": step(self.expected) | {"pull": "dump"},
            "actual": step(self.actual) | judged,
        }


@click.command()
@click.argument("model", type=click.File())
def degree(model: Any) -> None:
    """Print the degree of a Poly model."""
    click.echo(len(model.read().split()) - 1)


BAD_MODEL = mlbench.KnownError(
    code="poly-bad-model",
    patterns=(r"poly: bad coefficient (\S+)",),
    message="the model holds {}, which is no number.",
    remedy="Export it again.",
)

RUNTIME = mlbench.Runtime(
    parser=parse,
    tensor_formats={"poly": Dump()},
    model_suffixes=(".poly",),
    graph_readers={".poly": read_graph},
    recipes={"poly/compare-steps": CompareSteps},
    commands={"poly-degree": ("Print the degree of a Poly model.", degree)},
    known_errors=[BAD_MODEL],
    benchmark="poly_run MODEL 1",
)
