"""What the gates see at a tight bound, and how often they are falsely red on a drifting device.

Run: python benchmarks/gate_power.py [--scale 1] [--only paired|stored]

Like speed_gate.py, it is seeded and drives the `Series` of `mlbench run`. Cases are independent,
so the share of red runs follows from that of red cases. It exits with 1 if a target is missed.
"""

import argparse
import math
import random
import statistics
import sys
from functools import partial

import numpy as np
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.history.runs import History
from mlbench.metrics.spec import MetricSpec, PairedSpec
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult
from speed_gate import BOUNDED, METRICS, NO_LOG, NOISE, PHONE, seconds, series_of

TIGHT = MetricSpec(wall_time=True, max_regression="1%")
REPEAT, ALL_JUDGED = 10, 500


def paired_case(max_pairs, rng, slowdown):
    series = series_of(TIGHT, rng, paired=PairedSpec(base={}, candidate={}, max_pairs=max_pairs))
    for position, turn in enumerate(series.runs()):
        factor = slowdown if turn.variant == "candidate" else 1
        series.record(turn, NO_LOG, NO_LOG, NO_LOG.path, factor * seconds(rng, position))
    metric = series.results()[0]
    return metric.status == "failed", len(metric.samples)


def paired(scale):
    print("| `max_pairs` | no change: red cases | pairs | 2% slower: caught | pairs |")
    print("|---|--:|--:|--:|--:|")
    # One red case in 5,000 is 1% of runs, and it takes 15,000 without one to rule that out.
    for max_pairs, count in ((None, 15_000), (200, 2000)):
        rng = random.Random(f"paired {max_pairs}")
        same = [paired_case(max_pairs, rng, 1) for _ in range(round(count * scale))]
        slower = [paired_case(max_pairs, rng, 1.02) for _ in range(round(1000 * scale))]
        (red, pairs), (caught, taken) = (
            map(statistics.fmean, zip(*found, strict=True)) for found in (same, slower)
        )
        print(
            f"| {max_pairs or 'unset'} | {red * len(same):.0f} of {len(same):,} | {pairs:.1f} "
            f"| {caught:.1%} of {len(slower):,} | {taken:.1f} |",
            flush=True,
        )
        if caught < 0.9 or max(pairs, taken) > 100:
            yield f"max_pairs {max_pairs}"


def steady(noise, rng, sessions):
    """The logarithms of the times: a row for each session, and a column for each process run."""
    return rng.normal(0, noise, (sessions, REPEAT))


def warming(rng, sessions):
    """Each session starts at a heat of its own, and warms by up to 10%."""
    start, rise = (rng.uniform(0, most, (sessions, 1)) for most in (0.03, 0.1))
    return start + rise * np.arange(REPEAT) / REPEAT + steady(0.01, rng, sessions)


def wandering(noise, memory, rng, sessions):
    """Each run keeps this share of the last one's error."""
    errors = steady(noise, rng, sessions)
    for run in range(1, REPEAT):
        errors[:, run] = memory * errors[:, run - 1] + errors[:, run] * math.sqrt(1 - memory**2)
    return errors


def shifted(noise, rng, sessions):
    """Nothing within a session gives this away."""
    return rng.normal(0, 0.02, (sessions, 1)) + steady(noise, rng, sessions)


AS_ASSUMED = {
    "0.3% noise": partial(steady, 0.003),
    "3% noise": partial(steady, NOISE),
    "warms by up to 10%": warming,
    "3% noise, 0.8 of it kept from run to run": partial(wandering, NOISE, 0.8),
    "3% noise, 0.9 of it kept": partial(wandering, NOISE, 0.9),
    "1% noise, and 2% between sessions": partial(shifted, 0.01),
}
# The last two vary more between sessions than the gate assumes where it has no history.
DEVICES = AS_ASSUMED | {
    "0.3% noise, and 2% between sessions": partial(shifted, 0.003),
    "6% noise, 0.8 of it kept": partial(wandering, 2 * NOISE, 0.8),
}


def is_red(base, candidate, earlier, family):
    history = History()
    for number, value in enumerate(np.median(np.exp(earlier), axis=1).tolist()):
        metrics = [{"name": "time", "unit": "s", "value": value}]
        case = {"id": "case", "status": "passed", "facts": vars(PHONE), "metrics": metrics}
        history.add({"name": "base", "started": f"{number:04}", "cases": [case]})
    samples = np.exp(base).tolist()
    metric = MetricResult(name="time", unit="s", value=statistics.median(samples), samples=samples)
    case = CaseResult(id="case", stage="s", status="passed", facts=PHONE, metrics=[metric])
    baseline = Baseline(RunResult(name="base", status="passed", cases=[case]), history=history)
    series = series_of(BOUNDED, None, paired=None, repeat=REPEAT, baseline=baseline, family=family)
    for turn, wall_s in zip(series.runs(), np.exp(candidate).tolist(), strict=True):
        series.record(turn, NO_LOG, NO_LOG, NO_LOG.path, wall_s)
    return series.results()[0].status == "failed"


def red_share(device, sessions, family, slowdown, count):
    """A red case with no change is too rare to wait for. So those whose means lie furthest apart
    are all judged, and of the rest a thinning sample, each of which stands for those left out.
    """
    rng = np.random.default_rng(list(f"{device} {sessions} {family} {slowdown}".encode()))
    draw = partial(DEVICES[device], rng)
    base, candidate = draw(count), draw(count) + math.log(slowdown)
    ranks = np.argsort(np.argsort(base.mean(axis=1) - candidate.mean(axis=1))) + 1
    weights = np.maximum(ranks / ALL_JUDGED, 1) if slowdown == 1 else np.ones(count)
    judged = np.flatnonzero(rng.random(count) * weights < 1)
    red = [n for n in judged if is_red(base[n], candidate[n], draw(sessions), family)]
    return weights[red].sum() / count


def stored(scale):
    columns = ["1 metric: red", "50 metrics: red", "10% slower: caught", "20% among 50: caught"]
    print(f"\n| device | history | {' | '.join(columns)} |\n|---|---|--:|--:|--:|--:|")
    for device in DEVICES:
        for sessions in (0, 30):
            share = partial(red_share, device, sessions)
            alone = share(1, 1, round(20_000 * scale))
            among = 1 - (1 - share(METRICS, 1, round(500_000 * scale))) ** METRICS
            caught = share(1, 1.1, round(500 * scale)), share(METRICS, 1.2, round(500 * scale))
            cells = " | ".join(f"{each:.1%}" for each in (alone, among, *caught))
            print(
                f"| {device} | {f'{sessions} runs' if sessions else 'none'} | {cells} |", flush=True
            )
            if max(alone, among) > 0.01 and (sessions or device in AS_ASSUMED):
                yield f"{device}, history of {sessions}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of cases")
    parser.add_argument("--only", choices=["paired", "stored"])
    options = parser.parse_args()
    parts = {"paired": paired(options.scale), "stored": stored(options.scale)}
    if missed := [m for key, part in parts.items() if options.only in (None, key) for m in part]:
        sys.exit(f"Missed a target: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
