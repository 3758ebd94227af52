"""Runs the fault campaign in several test labs at once, and prints what it found."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from tests.campaign.scenario import FAULTS, scenario_of
from tests.campaign.trial import Outcome, Trial
from tests.lab.control import Lab
from tests.support import PROJECT


def run_here(seed, folder):
    outcome = Trial(Lab(), folder, scenario_of(seed)).run()
    print(json.dumps(asdict(outcome)))


def run_in_new_lab(seed):
    """A run that breaks a promise keeps its folder, and cannot spoil the lab for the next."""
    folder = tempfile.mkdtemp(prefix=f"campaign-{seed}-")
    command = ["scripts/lab", sys.executable, "-m", "tests.campaign", str(seed), "--in", folder]
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=PROJECT, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        outcome = Outcome(seed, broken=[f"the campaign itself failed:\n{done.stderr}"])
    else:
        outcome = Outcome(**json.loads(done.stdout))
    lines = [f"{time.monotonic() - started:3.0f} s  {scenario_of(seed)}"]
    if outcome.broken:
        lines += [f"  BROKEN {line}" for line in outcome.broken] + [f"  its files are in {folder}"]
    else:
        shutil.rmtree(folder)
    print("\n".join(lines), file=sys.stderr, flush=True)
    return outcome


def table(outcomes):
    injected = Counter(kind for each in outcomes for kind in each.injected)
    statuses = Counter(status for each in outcomes for status in each.statuses)
    recovering = [each for each in outcomes if each.must_recover]
    whole = sum({*each.statuses} <= {"passed", "failed"} for each in recovering)
    green = sum({*each.statuses} == {"passed"} for each in recovering)
    cancels = [each.cancel_s for each in outcomes if each.cancel_s is not None]
    rows = {
        "runs": len(outcomes),
        "faults": ", ".join(f"{kind} {injected[kind]}" for kind in FAULTS),
        "cases": ", ".join(f"{count} {status}" for status, count in statuses.most_common()),
        "attempts that a lab fault ended": sum(each.retried for each in outcomes),
        "runs with a healthy twin and a live agent": f"{len(recovering)}; {whole} with a verdict "
        f"for every case, {green} of them green and the rest red for their broken cases",
        "slowest cancel, from the signal to the exit": f"{max(cancels, default=0):.1f} s",
        "runs that broke a promise": sum(bool(each.broken) for each in outcomes),
    }
    return "| | result |\n|---|---|\n" + "\n".join(f"| {k} | {v} |" for k, v in rows.items())


def main():
    parser = argparse.ArgumentParser("python -m tests.campaign", description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(200), help="default: 0 to 199")
    parser.add_argument("--labs", type=int, default=4, help="how many runs go on at once")
    parser.add_argument("--in", dest="folder", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.folder:
        return run_here(*arguments.seeds, arguments.folder)
    with ThreadPoolExecutor(arguments.labs) as pool:
        outcomes = list(pool.map(run_in_new_lab, arguments.seeds))
    print(table(outcomes))
    return any(each.broken for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
