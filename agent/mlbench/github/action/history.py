"""The action's inputs `history` and `history-branch`: earlier runs are read, and this one kept."""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.base.files import write_text
from mlbench.base.git import GitError
from mlbench.checkout.repository import reason_of
from mlbench.github.action import commands
from mlbench.github.event import BRANCH_EVENTS, current_event
from mlbench.github.history_branch import HistoryBranch
from mlbench.github.settings import Names, digest
from mlbench.metrics.history.stored_run import for_keeping
from mlbench.results.run import RunResult


class KeptHistory:
    """In a folder or a branch, each job has a folder for each branch that it tests."""

    def __init__(self, inputs: Mapping[str, str], label: str, token: str) -> None:
        if "history" in inputs and "history-branch" in inputs:
            raise InputError("both history and history-branch are given.", "Keep one of them.")
        if inputs.get("command") == "publish":
            raise InputError("a history does not go with `command: publish`.", "Remove that input.")
        self._job = Names(label).artifact().removeprefix("mlbench-")
        self._folder = Path(inputs.get("history", ""))
        self._branch: HistoryBranch | None = None
        temporary = os.environ.get("RUNNER_TEMP")
        self._scratch = Path(tempfile.mkdtemp(prefix="mlbench-history-", dir=temporary)).absolute()
        atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        (self._scratch / "runs").mkdir()
        if name := inputs.get("history-branch"):
            server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
            url = f"{server}/{current_event().repository}.git"
            (self._scratch / "git").mkdir()
            self._folder = self._scratch / "runs"
            with _as_warning("The history cannot be kept"):
                self._branch = HistoryBranch(url, name, token, self._scratch / "git")

    def earlier_runs(self) -> Path:
        """Those of the branch that is tested, or else of the base branch."""
        branches = filter(None, (_tested_branch(), current_event().base_branch))
        places, empty = list(map(self._place, branches)), self._scratch / "runs"
        if self._branch:
            with _as_warning("The history was not fetched"):
                self._branch.read(places, empty)
            return empty
        return next(filter(Path.is_dir, map(self._folder.joinpath, places)), empty)

    def keep(self, result: RunResult) -> None:
        """Never for a pull request, whose results would pass for the base branch's."""
        is_part = result.shard and result.shard.count > 1  # `merge` keeps the whole
        if not (branch := _tested_branch()) or is_part or result.cancelled:
            return
        text = for_keeping(result)
        stamp = re.sub(r"\D", "", result.started)[:14]
        path = f"{self._place(branch)}/{stamp}-{_slug(result.commit[:10])}-{digest(text)}.json"
        hint = "Check that the job has the permission `contents: write`."
        with _as_warning("This run was not added to the history", hint):
            if self._branch:
                self._branch.add(path, text, f"Add a run of {self._job} at {result.commit[:10]}")
            else:
                write_text(self._folder / path, text)

    def _place(self, branch: str) -> str:
        return f"{_slug(branch)}/{_slug(self._job)}"


def _tested_branch() -> str:
    ref = os.environ.get("GITHUB_REF", "")
    own = os.environ.get("GITHUB_EVENT_NAME") in BRANCH_EVENTS and ref.startswith("refs/heads/")
    return ref.removeprefix("refs/heads/") if own else ""


def _slug(name: str) -> str:
    plain = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".")[:150]
    return plain if plain == name else f"{plain}-{digest(name)}"


@contextmanager
def _as_warning(what: str, hint: str = "") -> Iterator[None]:
    """Trouble at GitHub does not change the verdict."""
    try:
        yield
    except GitError as error:
        commands.warn(f"{what}: {reason_of(error)}. {hint}".strip())
    except OSError as error:
        commands.warn(f"{what}: {error}.")
