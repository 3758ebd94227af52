"""A branch of the repository that holds a file for each run.

Files are only ever added, each under a name of its own, and nothing is forced. So a job that
loses a race fetches the winner's commit, and adds its file on top of that.
"""

import os
import random
import time
from base64 import b64encode
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.base.git import GitError
from mlbench.checkout.repository import Repository

_MARK = ".mlbench-history"
_ABOUT = "mlbench keeps the results of earlier runs in this branch. `mlbench history .` reads it.\n"
_TRIES, _LONGEST_PAUSE_S = 30, 3.0
_COMMITTER = ("-c", "user.name=mlbench", "-c", "user.email=mlbench@invalid")


class HistoryBranch:
    """Works in a repository of its own in `scratch`. Trouble raises `GitError`."""

    def __init__(self, url: str, branch: str, token: str, scratch: Path) -> None:
        self._url, self._name, self._ref = url, branch, f"refs/heads/{branch}"
        self._git = Repository(scratch, _signing_in(url, token))
        self._git.ask("init", "--quiet", "--bare")
        try:
            self._git.ask("check-ref-format", self._ref)
        except GitError:
            raise InputError(
                f'the input history-branch is "{branch}", which git takes for no branch.',
                "Give a name such as mlbench-history.",
            ) from None

    def read(self, folders: list[str], target: Path) -> None:
        """Copies the first of these folders that the branch has."""
        tip = self._fetch()
        trees = (self._git.answer("rev-parse", "--verify", "-q", f"{tip}:{f}") for f in folders)
        if tip and (tree := next(filter(None, trees), "")):
            self._git.ask("read-tree", tree)
            plain = ("-c", "core.symlinks=false", f"--work-tree={target}")
            self._git.ask(*plain, "checkout-index", "--all", "--force")

    def add(self, path: str, text: str, message: str) -> None:
        try:
            self._add(path, text, message)
        except InputError as error:  # somebody has taken the name since the run began
            raise GitError(error.message) from None

    def _add(self, path: str, text: str, message: str) -> None:
        tip = self._fetch()
        for tries in range(1, _TRIES + 1):
            commit = self._commit(tip, {path: text, _MARK: _ABOUT}, message)
            try:
                self._git.ask("push", "--quiet", "--", self._url, f"{commit}:{self._ref}")
                return
            except GitError:
                time.sleep(random.uniform(0, min(0.2 * tries, _LONGEST_PAUSE_S)))
                before, tip = tip, self._fetch()
                if tip == before or tries == _TRIES:  # if nobody else has pushed, it was no race
                    raise

    def _fetch(self) -> str:
        """The branch's last commit, or nothing if there is no such branch yet."""
        if self._ref not in self._git.ask("ls-remote", "--", self._url, self._ref).split():
            return ""
        self._git.ask("fetch", "-q", "--no-tags", "--depth=1", "--", self._url, self._ref)
        tip = self._git.ask("rev-parse", "FETCH_HEAD")
        if not self._git.ask("ls-tree", tip, _MARK):
            raise InputError(
                f"the branch {self._name} holds something else than mlbench's history.",
                "Give history-branch the name of a branch that does not exist yet.",
            )
        return tip

    def _commit(self, parent: str, files: dict[str, str], message: str) -> str:
        ask, draft = self._git.ask, self._git.top / "draft"
        ask("read-tree", parent or "--empty")
        for path, text in files.items():
            draft.write_text(text, encoding="utf-8")
            blob = ask("hash-object", "-w", "--no-filters", str(draft))
            ask("update-index", "--add", "--cacheinfo", "100644", blob, path)
        parents = ("-p", parent) if parent else ()
        tree = ask("write-tree")
        return ask(*_COMMITTER, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)


def _signing_in(url: str, token: str) -> dict[str, str]:
    """In the environment, since any user of the machine can read a command line."""
    if not token:
        return {}
    given = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    login = b64encode(f"x-access-token:{token}".encode()).decode()
    return {
        "GIT_CONFIG_COUNT": str(given + 1),
        f"GIT_CONFIG_KEY_{given}": f"http.{url}.extraHeader",
        f"GIT_CONFIG_VALUE_{given}": f"Authorization: Basic {login}",
    }
