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

from mlbench.metrics.baseline import Baseline
from mlbench.metrics.history.runs import History
from mlbench.metrics.spec import MetricSpec, PairedSpec
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult
from speed_gate import BOUNDED, METRICS, NO_LOG, NOISE, PHONE, seconds, series_of

TIGHT = MetricSpec(wall_time=True, max_regression="1%")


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
    for max_pairs in (None, 200):
        rng = random.Random(f"paired {max_pairs}")
        same = [paired_case(max_pairs, rng, 1) for _ in range(round(1000 * scale))]
        slower = [paired_case(max_pairs, rng, 1.02) for _ in range(round(500 * scale))]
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


def steady(rng, count):
    return [rng.gauss(0, NOISE) for _ in range(count)]


def warming(rng, count):
    """Each session starts at a heat of its own, and warms by up to 10%."""
    start, rise = rng.uniform(0, 0.03), rng.uniform(0, 0.1)
    return [start + rise * run / count + rng.gauss(0, 0.01) for run in range(count)]


def wandering(memory, rng, count):
    """Each run keeps this share of the last one's error."""
    errors = [rng.gauss(0, NOISE)]
    while len(errors) < count:
        errors.append(memory * errors[-1] + rng.gauss(0, NOISE * math.sqrt(1 - memory**2)))
    return errors


def shifted(rng, count):
    """Nothing within a session gives this away."""
    level = rng.gauss(0, 0.02)
    return [level + rng.gauss(0, 0.01) for _ in range(count)]


DEVICES = {
    "3% noise": steady,
    "warms by up to 10%": warming,
    "3% noise, 0.8 of it kept from run to run": partial(wandering, 0.8),
    "3% noise, 0.9 of it kept": partial(wandering, 0.9),
    "1% noise, and 2% between sessions": shifted,
}


def stored_run(samples, number):
    metric = MetricResult(name="time", unit="s", value=statistics.median(samples), samples=samples)
    case = CaseResult(id="case", stage="s", status="passed", facts=PHONE, metrics=[metric])
    return RunResult(name="base", status="passed", started=f"{number:04}", cases=[case])


def red_share(device, repeat, sessions, family, slowdown, count):
    rng, red = random.Random(f"{device} {repeat} {sessions} {family} {slowdown}"), 0

    def session():
        return [math.exp(error) for error in DEVICES[device](rng, repeat)]

    for number in range(count):
        if number % 20 == 0:  # a history takes longer to make than a comparison
            history = History(stored_run(session(), each) for each in range(sessions))
        baseline = Baseline(stored_run(session(), sessions), history=history)
        series = series_of(
            BOUNDED, rng, paired=None, repeat=repeat, baseline=baseline, family=family
        )
        for turn, wall_s in zip(series.runs(), session(), strict=True):
            series.record(turn, NO_LOG, NO_LOG, NO_LOG.path, slowdown * wall_s)
        red += series.results()[0].status == "failed"
    return red / count


def stored(scale):
    columns = ["1 metric: red", "50 metrics: red", "10% slower: caught", "20% among 50: caught"]
    print(f"\n| device | history | {' | '.join(columns)} |\n|---|---|--:|--:|--:|--:|")
    for device in DEVICES:
        for sessions in (0, 30):
            share = partial(red_share, device, 10, sessions)
            alone = share(1, 1, round(1000 * scale))
            among = 1 - (1 - share(METRICS, 1, round(5000 * scale))) ** METRICS
            caught = share(1, 1.1, round(200 * scale)), share(METRICS, 1.2, round(200 * scale))
            cells = " | ".join(f"{each:.1%}" for each in (alone, among, *caught))
            print(
                f"| {device} | {f'{sessions} runs' if sessions else 'none'} | {cells} |", flush=True
            )
            if max(alone, among) > 0.01 and (sessions or DEVICES[device] is not shifted):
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
