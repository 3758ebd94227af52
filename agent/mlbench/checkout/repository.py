"""A git repository whose history is read, and added to where a shallow clone lacks some."""

import base64
import fcntl
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.base.git import GitError, git
from mlbench.base.secrets import masked
from mlbench.base.text import one_line

T = TypeVar("T")

_OBJECT_NAME = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_DEEPER = ("--deepen=32", "--deepen=1024", "--unshallow")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
_NO_SIDE_EFFECTS = (
    *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"),
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false"),
)
# Inside a git hook, these would aim every command at the user's own index and tree.
_AIMING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


def reason_of(error: GitError) -> str:
    """One line, without the password that a remote's address may hold."""
    return one_line(re.sub(r"://[^/@\s]+@", "://", masked(str(error))), 300).rstrip(".")


@dataclass(frozen=True)
class Repository:
    top: Path
    """The top of its work tree, or its git folder if it has none."""
    env: Mapping[str, str] = field(default_factory=dict)
    url: str = ""
    """Where it came from, if it has no remote to say so."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        try:
            return cls(Path(cls(folder).ask("rev-parse", "--show-toplevel")))
        except GitError as error:
            raise InputError(
                f"git finds no repository that it can use around {folder}: {reason_of(error)}.",
                "Keep the manifest in a clone. actions/checkout makes one only if git is there.",
            ) from None

    def signed_in(self, server: str, token: str) -> "Repository":
        """It sends the token to that server alone, unless git has a header of its own for it."""
        key = f"http.{server.rstrip('/')}/.extraheader"
        if not (server and token) or self.answer("config", "--get-all", key):
            return self
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        return self.with_settings([(key, f"Authorization: Basic {login}")])

    def with_settings(self, settings: Sequence[tuple[str, str]]) -> "Repository":
        """They go in the environment, so that no password is written down or listed by `ps`."""
        env = dict(self.env)
        first = int({**os.environ, **env}.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(settings, start=first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return replace(self, env=env | {"GIT_CONFIG_COUNT": str(first + len(settings))})

    def ask(self, *arguments: str, **env: str) -> str:
        inherited = {name: value for name, value in os.environ.items() if name not in _AIMING}
        quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        whole = {**inherited, **quiet, **self.env, **env}
        return git(self.top, *_NO_SIDE_EFFECTS, *arguments, env=whole, seconds=limits.GIT_SECONDS)

    def answer(self, *arguments: str) -> str:
        """Empty where git has none."""
        with suppress(GitError):
            return self.ask(*arguments)
        return ""

    def records(self, *arguments: str) -> list[str]:
        """The output of a command that is given `-z`."""
        return self.ask(*arguments).split("\0")[:-1]

    def known(self, reference: str) -> str:
        """The commit, if it is here already."""
        name = f"{reference}^{{commit}}"
        return self.answer("rev-parse", "--verify", "--quiet", "--end-of-options", name)

    def parents(self, commit: str) -> list[str]:
        """A shallow clone hides them from every command but this one."""
        header = self.ask("cat-file", "commit", commit).partition("\n\n")[0].split("\n")
        return [line.split()[1] for line in header if line.startswith("parent ")]

    def git_folder(self) -> Path:
        return self.top / self.ask("rev-parse", "--git-common-dir")

    def remote(self) -> str:
        names = self.ask("remote").split()
        return "origin" if "origin" in names else next(iter(names), "")

    def commit(self, reference: str) -> str:
        """The commit that any git ref names, fetched if need be."""
        if found := self.known(reference):
            return found
        name, steps = re.split(r"(?=[~^])|\Z", reference, maxsplit=1)
        start = self.known(name) or self._from_remote(name)
        if start or re.fullmatch(r"[0-9a-f]{4,63}", name):  # only history holds a short hash
            sought = (start or name) + steps
            found = self._deepening([start or "HEAD"], lambda: self.known(sought)) or ""
        if not found:
            raise InputError(
                f'"{one_line(reference, 200)}" names no commit of {self.top} or of its remote.',
                "Give a branch, a tag or a commit's hash.",
            )
        return found

    def merge_base(self, one: str, other: str) -> str:
        def settled() -> str:
            fork = self.answer("merge-base", one, other)
            return fork if fork and not self._cuts([one, other, f"^{fork}"]) else ""

        if fork := self._deepening([one, other], settled) or self.answer("merge-base", one, other):
            return fork
        raise InputError(f"{one[:12]} and {other[:12]} have no history in common.")

    def first_parents(self, old: str, new: str) -> list[str]:
        """The line of first parents that leads to `new`, from its last commit that `old` holds."""
        fork = self.merge_base(old, new)
        if not (line := self.ask("rev-list", "--first-parent", new, f"^{fork}", "--").split()):
            return [new]
        return [*map(self.commit, self.parents(line[-1])[:1]), *reversed(line)]

    def fetch(self, source: str, *wanted: str, depth: str = "") -> None:
        """Adds objects, and moves no ref. Raises `GitError`."""
        with self._alone():
            self.ask(*_FETCH, *filter(None, [depth]), "--refmap=", "--", source, *wanted)

    def require_reachable(self, source: str) -> None:
        self._listed(source, "HEAD")

    def _listed(self, source: str, *names: str) -> dict[str, str]:
        try:
            lines = self.ask("ls-remote", "--", source, *names).splitlines()
        except GitError as error:
            raise _unreachable(error) from None
        return {name: commit for commit, name in map(str.split, lines)}

    def _from_remote(self, name: str) -> str:
        if not name or not (remote := self.remote()):
            return ""
        if tracked := self.known(f"refs/remotes/{remote}/{name}"):
            return tracked
        wanted = name
        if not _OBJECT_NAME.fullmatch(name):
            short = name.removeprefix("refs/remotes/").removeprefix(f"{remote}/")
            forms = [short, *(f"refs/{kind}{short}" for kind in ("", "tags/", "heads/"))]
            listed = self._listed(remote, *forms)
            if not (wanted := next((listed[form] for form in forms if form in listed), "")):
                return ""
        if not self.known(wanted):
            try:
                self.fetch(remote, wanted, depth="--depth=1" if self._shallow() else "")
            except GitError as error:
                if wanted != name:
                    raise _unreachable(error) from None
                self.require_reachable(remote)
        return self.known(wanted)

    def _deepening(self, tips: list[str], find: Callable[[], T]) -> T | None:
        """Fetches ever more of the history behind `tips`, until `find` gives something."""
        for depth in _DEEPER:
            if found := find():
                return found
            if not (cuts := self._cuts(tips)) or not (remote := self.remote()):
                break  # another run may have fetched the rest since `find` looked
            try:
                self.fetch(remote, *cuts, depth=depth)
            except GitError as error:
                if self._cuts(tips):  # else another run has just fetched it all
                    raise _unreachable(error) from None
        return find()

    def _shallow(self) -> set[str]:
        with suppress(FileNotFoundError):
            return set((self.git_folder() / "shallow").read_text(encoding="ascii").split())
        return set()

    def _cuts(self, revisions: list[str]) -> list[str]:
        """The commits among these whose parents the clone lacks."""
        if not (shallow := self._shallow()):
            return []
        roots = self.ask("rev-list", "--max-parents=0", *revisions, "--").split()
        return [root for root in roots if root in shallow and self.parents(root)]

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Git refuses a second fetch into a shallow clone, where it could wait."""
        descriptor = os.open(self.git_folder(), os.O_RDONLY)
        try:
            with suppress(OSError):  # a file system without locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _unreachable(error: GitError) -> LabFault:
    return LabFault(
        "checkout",
        f"git cannot fetch what the clone lacks: {reason_of(error)}.",
        "Check the network and git's credentials, or clone with all history and submodules.",
        transient=False,
    )
