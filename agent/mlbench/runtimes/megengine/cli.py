"""`mlbench static-check`: the recipe `megengine/static-check`, without a manifest."""

import sys
from pathlib import Path

import click

from mlbench.cli.options.lab import lab_option

_WIDTH = 500


@click.command()
@click.option(
    "--model_file",
    "--model-file",
    "models",
    required=True,
    multiple=True,
    metavar="FILE",
    help="A model, or a quoted glob of them. Can be repeated.",
)
@click.option(
    "--load_and_run_file",
    "--load-and-run-file",
    "program",
    required=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A load_and_run built for the device.",
)
@click.option("--device", default="host", show_default=True, help="A device's name or serial.")
@click.option(
    "--expect",
    type=click.Choice(["static", "dynamic"]),
    default="static",
    show_default=True,
    help="The verdict that passes.",
)
@click.option(
    "--library",
    "libraries",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A shared library that load_and_run needs. Can be repeated.",
)
@click.option("--timeout", default="30m", show_default=True, help="The time limit for one model.")
@lab_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="mlbench-results",
    show_default=True,
    help="The folder for the logs and reports.",
)
def command(
    models: tuple[str, ...],
    program: str,
    device: str,
    expect: str,
    libraries: tuple[str, ...],
    timeout: str,
    lab_path: Path | None,
    out: Path,
) -> None:
    """Tell whether a MegEngine model is static, and name the operator if it is not.

    \b
    Example:
      mlbench static-check --model_file net.mge --load_and_run_file build/load_and_run \\
        --device kirin

    Exit codes: 0 the expected verdict, 1 another or none, 2 bad input, 3 the lab failed.
    """
    from mlbench.app.request import Request
    from mlbench.base import shell
    from mlbench.base.globs import on_host
    from mlbench.cli.commands.run import run_and_show
    from mlbench.github.settings import Publishing
    from mlbench.manifest.document import Document
    from mlbench.reports.console.terminal import inert

    for model in models:
        if not any(path.is_file() for path in on_host(Path.cwd() / model)):
            raise click.BadParameter(f"No file matches '{model}'.", param_hint="'--model_file'")
    parameters = {
        "model": list(models),
        "load_and_run": program,
        "expect": expect,
        "libraries": list(libraries),
    }
    stage = {
        "device": device,
        "timeout": timeout,
        "uses": "megengine/static-check",
        "with": parameters,
    }
    manifest = {"version": "1", "name": "static-check", "stages": {"static-check": stage}}
    again = shell.join(["mlbench", *sys.argv[1:]])
    request = Request(
        document=Document("arguments", manifest), command=again, lab=lab_path, out=out
    )
    exit_code, result = run_and_show(request, Publishing())
    for case in result.cases:  # a run shows only what is red, and a verdict is wanted either way
        verdict = case.checks[0].message if case.status == "passed" else case.message
        click.echo(inert(f"{case.matrix.get('model', models[0])}: {verdict}", _WIDTH))
    sys.exit(exit_code)
