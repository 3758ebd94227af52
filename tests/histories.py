"""Makes git histories in folders of the test's own."""

import subprocess

from tests.support import write

_SETTINGS = ("user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always")


def git(folder, *words):
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    done = subprocess.run(
        ["git", *options, *map(str, words)], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files=(), message="change"):
    """Writes the files, or deletes those that are None, and gives the new commit."""
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
        write(folder / ".git/info/exclude", "mlbench.yml\nlab.yml\n")
    for name, text in dict(files).items():
        (folder / name).unlink() if text is None else write(folder / name, text)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def shallow_clone(origin, folder, *options):
    git(origin, "clone", "-q", "--depth=1", *options, f"file://{origin}", folder)
    return folder


def state_of(folder):
    """All of a clone that its user would miss."""
    files = {
        str(path): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and {".git", "mlbench-results"}.isdisjoint(path.parts)
    }
    index = (folder / ".git/index").read_bytes()
    return files, index, git(folder, "show-ref", "--head"), git(folder, "worktree", "list")
