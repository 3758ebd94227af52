"""`mlbench completion`."""

import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes mlbench in a shell.

    \b
    Example:
      mlbench completion bash >> ~/.bashrc
      mlbench completion fish > ~/.config/fish/completions/mlbench.fish
    """
    completion = get_completion_class(shell)
    assert completion is not None
    click.echo(completion(context.find_root().command, {}, "mlbench", "_MLBENCH_COMPLETE").source())
