"""What the action adds to a job, beside a plain `mlbench run` of the same one-case manifest.

Run: python benchmarks/action_start.py

It runs the shell steps of action.yml as the runner would, with no token and no upload. The first
job installs with pip's own settings, so its time depends on the index. All of it takes about
half a minute.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml

PROJECT = Path(__file__).resolve().parent.parent
MANIFEST = "version: 1\nstages:\n  nothing: {run: 'true'}\n"
ROUNDS = 9
TARGET_SECONDS = 2


def job_environment(folder: Path) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "GH_", "MLBENCH_"))}
    return kept | {"RUNNER_TOOL_CACHE": str(folder / "tools"), "RUNNER_TEMP": str(folder)}


def run_action(folder: Path) -> Path:
    """Returns the Python that it installed."""
    steps = yaml.safe_load((PROJECT / "action.yml").read_text())["runs"]["steps"]
    outputs = folder / "outputs"
    outputs.write_text("")
    env = job_environment(folder) | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(folder / "action"),
        "GITHUB_OUTPUT": str(outputs),
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        "MLBENCH_ACTION_PYTHON": os.path.realpath(sys.executable),
        "MLBENCH_ACTION_INPUTS": json.dumps({}),
    }
    for script in (step["run"] for step in steps if step.get("id") in ("install", "agent", "pack")):
        quietly(["sh", "-ec", script], folder, env)
        said = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        env |= {"MLBENCH_ACTION_PYTHON": said["python"], "RESULTS": said.get("results", "")}
    assert (said["status"], said["upload"]) == ("passed", "true")
    return Path(said["python"])


def quietly(command: list[str], folder: Path, env: dict[str, str]) -> None:
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("action", "agent", "requirements"):  # an edit meanwhile would install again
            shutil.copytree(PROJECT / part, folder / "action" / part)
        (folder / "mlbench.yml").write_text(MANIFEST)
        cold = seconds(lambda: run_action(folder))
        plain_command = [str(run_action(folder)), "-I", "-m", "mlbench", "run"]
        rounds = [
            (
                seconds(lambda: quietly(plain_command, folder, job_environment(folder))),
                seconds(lambda: run_action(folder)),
            )
            for _ in range(ROUNDS)
        ]
    plain, warm = map(statistics.median, zip(*rounds, strict=True))
    print("| one case that runs `true` | seconds | added |\n|---|--:|--:|")
    for what, time_taken in (
        ("`mlbench run`", plain),
        (f"the action, warm (target: adds under {TARGET_SECONDS} s)", warm),
        ("the action, on its first use", cold),
    ):
        print(f"| {what} | {time_taken:.2f} | {time_taken - plain:.2f} |")


if __name__ == "__main__":
    main()
