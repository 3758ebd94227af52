"""mlbench publish"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from mlbench.base.errors import InputError
from mlbench.cli.options.github import github_options
from mlbench.github.event import Event, current_event, is_commit
from mlbench.github.settings import Names, Publishing


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--commit", metavar="SHA", help="The commit. By default, the event's.")
@click.option(
    "--pull-request",
    metavar="NUMBER",
    type=click.IntRange(min=1),
    help="The pull request to comment on. By default, the event's.",
)
@github_options
def command(folder: Path, commit: str | None, pull_request: int | None, github: Publishing) -> None:
    """Send the results in DIR to GitHub: a check run, commit statuses and a comment.

    The results are not trusted, so a workflow_run job can publish those of a fork. Only
    results.json is read, and it has no say in the commit or the pull request.

    \b
    Example:
      mlbench publish mlbench-results --label phones --comment

    Exit codes: 0 published, whatever the verdict; 2 bad input; 3 GitHub did not take all of it.
    """
    from mlbench.github.action import commands
    from mlbench.github.action.workflow import tell_runner
    from mlbench.github.api.conclusion import outcome_of
    from mlbench.github.api.publisher import Publisher
    from mlbench.results.store import RESULTS, read_results

    event = _event(commit, pull_request)
    if not github.token:
        raise InputError("there is no token to publish with.", "Set GITHUB_TOKEN.")
    file = folder / RESULTS if folder.is_dir() else folder
    if file.is_symlink():  # it could lead to any file of this machine
        raise InputError(f"{file} is a link.", "Publish the file itself.")
    result = read_results(file)
    if result.shard and result.shard.count > 1:
        raise InputError(
            f"{folder} holds only shard {result.shard.index} of {result.shard.count}.",
            "Join the shards with `mlbench merge`, and publish that.",
        )
    outcome = outcome_of(result, event.commit)
    names = Names.of(result.name, github)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        tell_runner(outcome, {})
    warnings = Publisher(event, names, github).end(outcome)
    for warning in warnings:
        commands.warn(warning)
    if warnings:
        sys.exit(3)
    click.echo(commands.inert(f'Published "{names.check}" on {event.commit}: {outcome.title}'))


def _event(commit: str | None, pull_request: int | None) -> Event:
    event = current_event()
    event = replace(
        event, commit=commit or event.commit, pull_request=pull_request or event.pull_request
    )
    if commit:
        event = replace(event, from_comment=False)
    if not (event.api_url and event.repository):
        raise InputError(
            "GitHub's address is not known.",
            "Outside a workflow, set GITHUB_API_URL, and GITHUB_REPOSITORY to owner/name.",
        )
    if not is_commit(event.commit):
        raise InputError("the commit is not known.", "Give its whole id with --commit.")
    return event
