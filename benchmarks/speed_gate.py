"""How often the speed gate cries wolf, and how often it catches a slowdown, in simulation.

Run: python benchmarks/speed_gate.py [--scale 10]

It drives the same `Series` as `mlbench run`, with made-up times in place of a device. It is
seeded, so the table is the same on every machine. It exits with 1 if a target is missed. It
takes about five minutes of processor time.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from mlbench.base.output import Output
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.series import Series
from mlbench.metrics.spec import MetricSpec, PairedSpec
from mlbench.results.device import Facts
from mlbench.results.run import CaseResult, RunResult
from scipy.stats import mannwhitneyu

METRICS = 50
NOISE, DRIFT, OUTLIERS = 0.03, 0.10, 0.02
PAIRS = 30
SLOWDOWNS = (1.0, 1.05, 1.20)
PHONE = Facts(kind="adb", model="simulated")
NO_LOG = Output(Path(os.devnull))
PAIRED = PairedSpec(base={}, candidate={})
DEFAULT = MetricSpec(wall_time=True)
BOUNDED = MetricSpec(wall_time=True, max_regression="3%")
EVERY_RESULT = MetricSpec(runtime="ncnn")


def seconds(rng, position, length=2 * PAIRS):
    """One process run. The phone slows by `DRIFT` over `length` runs, and goes on slowing."""
    outlier = 2 if rng.random() < OUTLIERS else 1
    return rng.gauss(1, NOISE) * (1 + DRIFT * position / length) * outlier


def series_of(spec, rng, *, paired=PAIRED, repeat=1, baseline=None, family=METRICS):
    return Series(
        {"time": spec},
        repeat=repeat,
        paired=paired,
        baseline=baseline,
        case_id="case",
        facts=PHONE,
        family=family,
        seed=rng.getrandbits(64) if rng else None,
    )


def outcome(metric):
    return metric.status == "failed", len(metric.samples)


def paired_case(drift_pairs, rng, slowdown):
    series = series_of(DEFAULT, rng)
    for position, turn in enumerate(series.runs()):
        factor = slowdown if turn.variant == "candidate" else 1
        wall_s = factor * seconds(rng, position, 2 * drift_pairs)
        series.record(turn, NO_LOG, NO_LOG, NO_LOG.path, wall_s)
    return outcome(series.results()[0])


def stored_case(repeat, rng, slowdown):
    def session(factor, baseline):
        series = series_of(BOUNDED, rng, paired=None, repeat=repeat, baseline=baseline)
        for position, turn in enumerate(series.runs()):
            wall_s = factor * seconds(rng, position, repeat)
            series.record(turn, NO_LOG, NO_LOG, NO_LOG.path, wall_s)
        return series.results()

    case = CaseResult(id="case", stage="s", status="passed", facts=PHONE, metrics=session(1, None))
    stored = Baseline(RunResult(name="base", status="passed", cases=[case]))
    return outcome(session(slowdown, stored)[0])


def peer_case(rule, interleaved, rng, slowdown):
    order = [variant for _ in range(PAIRS) for variant in rng.sample((0, 1), 2)]
    order = np.array(order if interleaved else sorted(order))
    times = np.array([seconds(rng, position) for position in range(len(order))])
    return bool(rule(times[order == 0], times[order == 1] * slowdown)), PAIRS


def threshold(base, candidate):
    return candidate.mean() > 1.05 * base.mean()


def mann_whitney(base, candidate):
    return mannwhitneyu(candidate, base, alternative="greater").pvalue < 0.05


def fifty_cases(case, rng, slowdown):
    """Cases are independent, so a slowdown is caught or missed by its own case alone."""
    outcomes = [case(rng, slowdown) for _ in range(METRICS if slowdown == 1 else 1)]
    return any(red for red, _ in outcomes), statistics.fmean(runs for _, runs in outcomes)


def one_log(rng, slowdown):
    """One case whose runtime prints all the metrics. Only the first of them slows down."""
    series = series_of(EVERY_RESULT, rng, family=1)
    with tempfile.TemporaryDirectory() as folder:
        log = Output(Path(folder, "log.txt"))
        for position, turn in enumerate(series.runs()):
            times = [100 * seconds(rng, position) for _ in range(METRICS)]
            times[0] *= slowdown if turn.variant == "candidate" else 1
            rows = (f"net{n} min = 1 max = 999 avg = {ms:.2f}\n" for n, ms in enumerate(times))
            log.path.write_text("".join(rows))
            series.record(turn, log, log, Path(folder), 1)
    outcomes = [outcome(metric) for metric in series.results()]
    return max(outcomes) if slowdown == 1 else outcomes[0]


def in_cases(case, *arguments):
    return partial(fifty_cases, partial(case, *arguments))


# Each gate, and how many runs to simulate for each of SLOWDOWNS.
HELD_TO_TARGETS = {
    "paired, default settings": (in_cases(paired_case, PAIRS), (300, 1000, 1000)),
    # A case that stops early sees only a part of the drift. Here even the shortest sees it all.
    "paired, the drift in 10 pairs": (in_cases(paired_case, 10), (300, 1000, 1000)),
    "paired, all 50 metrics in one log": (one_log, (100, 50, 50)),
}
GATES = HELD_TO_TARGETS | {
    "stored baseline, `repeat: 10`, 3%": (in_cases(stored_case, 10), (300, 1000, 1000)),
    "stored baseline, `repeat: 30`, 3%": (in_cases(stored_case, 30), (300, 1000, 1000)),
    "5% threshold on means, interleaved": (in_cases(peer_case, threshold, True), (100, 1000, 1000)),
    "5% threshold on means, base first": (in_cases(peer_case, threshold, False), (100, 1000, 1000)),
    "Mann-Whitney at 0.05, interleaved": (in_cases(peer_case, mann_whitney, True), (100, 500, 500)),
    "Mann-Whitney at 0.05, base first": (in_cases(peer_case, mann_whitney, False), (100, 500, 500)),
}


def trial(gate, slowdown, number):
    return GATES[gate][0](random.Random(f"{gate} {slowdown} {number}"), slowdown)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    scale = parser.parse_args().scale
    print(
        "| gate | no change: red | pairs | 5% slower: caught | pairs | 20% slower: caught | pairs |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    print("| target | ≤ 1% | | ≥ 90% | ≤ 30 | ≥ 99.9% | |")
    missed = []
    with ProcessPoolExecutor() as pool:
        for gate, (_, counts) in GATES.items():
            cells, shares, pairs = [], [], []
            for slowdown, count in zip(SLOWDOWNS, counts, strict=True):
                numbers = range(max(round(count * scale), 1))
                trials = list(pool.map(partial(trial, gate, slowdown), numbers, chunksize=10))
                shares.append(statistics.fmean(red for red, _ in trials))
                pairs.append(statistics.fmean(runs for _, runs in trials))
                cells += [f"{shares[-1]:.2%} of {len(trials):,}", f"{pairs[-1]:.1f}"]
            print(f"| {gate} | {' | '.join(cells)} |", flush=True)
            met = shares[0] <= 0.01 and shares[1] >= 0.9 and pairs[1] <= 30 and shares[2] >= 0.999
            if gate in HELD_TO_TARGETS and not met:
                missed.append(gate)
    if missed:
        sys.exit(f"Missed a target: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
