"""Runs the fault campaign in several test labs at once, and prints what it found."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from tests.campaign.scenario import DOWNLOAD_FAILS, FAULTS, PHONE_SICK, scenario_of
from tests.campaign.trial import Outcome, Trial
from tests.lab.control import Lab
from tests.support import PROJECT

_RUNS_PER_LAB = 25


def lab_cpu_s():
    """What the processes of this test lab, living or ended, have used since it started."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            ticks += sum(map(int, stat.read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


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
        "faults": f"{injected.total()}: "
        + ", ".join(f"{kind} {injected[kind]}" for kind in (*FAULTS, PHONE_SICK, DOWNLOAD_FAILS)),
        "cases": ", ".join(f"{count} {status}" for status, count in statuses.most_common()),
        "attempts that a lab fault ended": sum(each.retried for each in outcomes),
        "runs with a healthy twin and a live agent": f"{len(recovering)}; {whole} with a verdict "
        f"for every case, {green} of them green and the rest red for their broken cases",
        "slowest cancel, from the signal to the exit": f"{max(cancels, default=0):.1f} s",
        "CPU time for each fault": f"{sum(o.cpu_s for o in outcomes) / injected.total():.2f} s",
        "runs that broke a promise": sum(bool(each.broken) for each in outcomes),
    }
    return "| | result |\n|---|---|\n" + "\n".join(f"| {k} | {v} |" for k, v in rows.items())


def main():
    parser = argparse.ArgumentParser("python -m tests.campaign", description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(270), help="default: 0 to 269")
    parser.add_argument("--labs", type=int, default=4, help="how many runs go on at once")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    seeds = arguments.seeds
    if arguments.here:
        counted = 0
        for seed in seeds:
            outcome = run_here(seed)
            outcome.cpu_s = lab_cpu_s() - counted
            counted += outcome.cpu_s
            print(json.dumps(asdict(outcome)), flush=True)
        return 0
    size = min(_RUNS_PER_LAB, -(-len(seeds) // arguments.labs))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    with ThreadPoolExecutor(arguments.labs) as pool:
        outcomes = [each for batch in pool.map(run_in_new_lab, batches) for each in batch]
    print(table(outcomes))
    return any(each.broken for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
