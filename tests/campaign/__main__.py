"""Runs the fault campaign in several test labs at once, and prints what it found."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from tests.campaign.scenario import FAULTS, scenario_of
from tests.campaign.trial import Outcome, Trial
from tests.lab.control import Lab
from tests.support import PROJECT

_RUNS_PER_LAB = 5


def run_here(seed):
    """A run that breaks a promise keeps its folder."""
    lab, scenario, started = Lab(), scenario_of(seed), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix=f"campaign-{seed}-"))
    try:
        outcome = Trial(lab, folder, scenario).run()
    except Exception:
        outcome = Outcome(seed, broken=[f"the campaign itself failed: {traceback.format_exc()}"])
    lab.restore()
    lines = [f"{time.monotonic() - started:3.0f} s  {scenario}"]
    if outcome.broken:
        lines += [f"  BROKEN {line}" for line in outcome.broken] + [f"  its files are in {folder}"]
    else:
        shutil.rmtree(folder)
    print("\n".join(lines), file=sys.stderr, flush=True)
    return outcome


def run_in_new_lab(seeds):
    command = ["scripts/lab", sys.executable, "-m", "tests.campaign", "--here", *map(str, seeds)]
    said = subprocess.run(command, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    outcomes = [Outcome(**json.loads(line)) for line in said.stdout.splitlines()]
    return outcomes + [Outcome(seed, broken=["its lab ended"]) for seed in seeds[len(outcomes) :]]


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
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    seeds = arguments.seeds
    if arguments.here:
        for seed in seeds:
            print(json.dumps(asdict(run_here(seed))), flush=True)
        return 0
    batches = [
        seeds[start : start + _RUNS_PER_LAB] for start in range(0, len(seeds), _RUNS_PER_LAB)
    ]
    with ThreadPoolExecutor(arguments.labs) as pool:
        outcomes = [each for batch in pool.map(run_in_new_lab, batches) for each in batch]
    print(table(outcomes))
    return any(each.broken for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
