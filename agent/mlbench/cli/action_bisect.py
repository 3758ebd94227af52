"""The action's last step: after a failed run, it names the commits in the step summary."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from mlbench.app.bisect.request import BisectRequest
from mlbench.base.errors import Cancelled, InputError, MlbenchError
from mlbench.base.output_folder import BASELINE
from mlbench.cli.commands.bisect import bisect_with_progress
from mlbench.cli.options.github import take_publishing
from mlbench.github.action import commands
from mlbench.github.api.baseline import fetch_baseline
from mlbench.github.event import is_commit
from mlbench.github.settings import Publishing
from mlbench.reports.bisection import console_lines, markdown
from mlbench.reports.console.terminal import inert, say
from mlbench.reports.markdown.markup import code, escape
from mlbench.results.run import CaseResult, RunResult
from mlbench.results.store import read_results

_MOST_SEARCHES = 3


def bisect_failures(good: str, options: dict[str, Any]) -> None:
    """`options` are those of the run. Trouble is a warning, since the verdict is out already."""
    publishing, culprits = take_publishing(options), []
    result = read_results(options["out"])
    for case in _one_for_each_cause(result):
        try:
            if good.lower() in ("auto", "true"):
                good = _last_green(result, options["out"], publishing)
            asked = {name: options[name] for name in ("manifest", "lab", "settings")}
            device, token = case.device or "", publishing.token
            request = BisectRequest(case.id, good, device=device, token=token, **asked)
            found = bisect_with_progress(request)
        except Cancelled:
            commands.warn(f"the search for the commit of {case.id} was stopped.")
            return
        except MlbenchError as error:
            commands.warn(f"{case.id} was not bisected: {error}")
            commands.add_summary(f"\n{code(case.id)} was not bisected: {escape(str(error))}\n")
            continue
        say("\n".join(map(inert, console_lines(found))))
        commands.add_summary(f"\n{markdown(found)}")
        if found.culprit:
            culprits.append(found.culprit)
            commands.set_outputs({"culprit": culprits[0]})


def _one_for_each_cause(result: RunResult) -> list[CaseResult]:
    """Those that were red before come last, as their ends are not likely to differ."""
    chosen: dict[tuple[str, str], CaseResult] = {}
    for case in sorted(result.cases, key=lambda case: case.since == "base"):
        if case.status == "failed" and case.cause:
            chosen.setdefault((case.stage, case.cause.code), case)
    return list(chosen.values())[:_MOST_SEARCHES]


def _last_green(result: RunResult, out: Path, publishing: Publishing) -> str:
    with suppress(InputError):
        if is_commit(commit := read_results(out / BASELINE).commit):
            return commit
    baseline = fetch_baseline(result.name, publishing)
    if baseline.result and is_commit(baseline.result.commit):
        return baseline.result.commit
    why = baseline.absent or "its results name no commit."
    raise InputError(f"there is no green run to start from: {why}", "Give `bisect` a git ref.")
