"""`mlbench replay`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from mlbench.tensors.replay.result import Replay

_FILE = click.Path(dir_okay=False, path_type=Path)


def _assignments(_: click.Context, flag: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    found = {}
    for text in texts:
        left, _sign, right = text.rpartition("=")
        if not left or not right:
            raise click.BadParameter(f'"{text}" is not of the form {flag.metavar}.')
        found[left.replace("-", "_") if flag.name == "end_to_end" else left] = right
    return found


@click.command("replay")
@click.argument("model", type=click.Path(readable=False))
@click.argument("actual", type=click.Path(readable=False))
@click.option("--inputs", metavar="FILE", help="The model's inputs, unless the dump holds them.")
@click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "fp16", "bf16", "int8"]),
    help="What the device computed in.  [default: auto]",
)
@click.option(
    "--reproducer",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Write each culprit here, as a model of its own with its inputs.",
)
@click.option("--require-outputs", is_flag=True, help="Fail if the dump lacks an output.")
@click.option("--min-compared", metavar="N|SHARE", help="Fail if fewer tensors are judged.")
@click.option(
    "--end-to-end",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_assignments,
    help="A criterion of compare for the model's outputs, such as min_cosine=0.99. Repeatable.",
)
@click.option(
    "--pair",
    "pairs",
    metavar="MODEL=ACTUAL",
    multiple=True,
    callback=_assignments,
    help="A tensor's name in the model, and its name or file in the dump. Repeatable.",
)
@click.option(
    "--pair-by",
    type=click.Choice(["auto", "name", "value"]),
    help="How dumped tensors get the model's names.  [default: auto]",
)
@click.option("--pairs", "pairs_file", metavar="FILE", help="Judge the pairs in this file.")
@click.option("--save-pairs", metavar="FILE", help="Write the pairs that were found, for --pairs.")
@click.option("--ignore", metavar="PATTERN", multiple=True, help="Leave out such dumped tensors.")
@click.option("--dtype", metavar="NAME", help="The dtype of raw float files.  [default: float32]")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--junit", type=_FILE, help="Write JUnit XML.")
@click.option("--html", type=_FILE, help="Write a report.")
def command(
    model: str, actual: str, as_json: bool, junit: Path | None, html: Path | None, **flags: Any
) -> None:
    """Name the faulty operator in a device's dump, with no tolerance to set.

    Runs each operator of MODEL on the inputs that it has in the dump ACTUAL, and holds its error
    against what the precision explains. The dump may be in any form that compare reads.

    \b
    Examples:
      mlbench replay model.onnx dump.npz --inputs inputs.npz
      mlbench replay model.onnx dump/ --precision fp16 --reproducer bugs/ --html report.html

    Exit codes: 0 every operator is sound, 1 one is not or none was judged, 2 bad input.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on our cores
    from mlbench.tensors.replay.api import replayed

    if file := flags.pop("pairs_file"):
        if flags["pairs"]:
            raise click.UsageError("Give --pair or --pairs, not both.")
        flags["pairs"] = file
    result = replayed(model, actual, **{key: value for key, value in flags.items() if value})
    click.echo(result.model_dump_json(indent=1) if as_json else _text(result))
    if junit or html:
        from mlbench.base.text import one_line
        from mlbench.cli.lone_reports import write_reports
        from mlbench.reports.comparison import replay_as_run

        write_reports(replay_as_run(result, one_line(f"{actual} against {model}")), junit, html)
    sys.exit(0 if result.status == "passed" else 1)


def _text(result: "Replay") -> str:
    from mlbench.base.text import one_line

    lines = [f"{result.status.upper()} {result.message}"]
    lines += [f"  {line}" for line in result.details]
    lines += [f"  reproducer: {one.reproducer}" for one in result.culprits if one.reproducer]
    lines += [f"warning: {warning}" for warning in result.warnings]
    # Names come from the files, and this text often lands in a workflow's log.
    return "\n".join(one_line(line).replace("##[", "## [") for line in lines)
