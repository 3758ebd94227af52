"""Runs a manifest through the real command."""

import subprocess

from tests.planning import with_head
from tests.support import MLBENCH, cases_of, mlbench


def write_manifest(folder, stages, head=""):
    (folder / "mlbench.yml").write_text(with_head(stages, head), encoding="utf-8")


def run(folder, stages, *args, head="", **options):
    """The finished process, with the cases by id as `cases` unless it was refused."""
    write_manifest(folder, stages, head)
    done = mlbench("run", *args, cwd=folder, **options)
    done.cases = cases_of(folder) if done.returncode != 2 else {}
    done.statuses = {case_id: case["status"] for case_id, case in done.cases.items()}
    return done


def start(folder, stages, *args):
    write_manifest(folder, stages)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*MLBENCH, "run", *map(str, args)], cwd=folder, **pipes)


def files_of(folder, case):
    return folder / "mlbench-results" / case["dir"] / "files"


def commit_all(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init", "add -A", "commit --allow-empty -m change"):
        subprocess.run([*git, *words.split()], cwd=folder, check=True, capture_output=True)
