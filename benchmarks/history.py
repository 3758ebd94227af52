"""How well `mlbench history` finds steps, and what a large history costs.

Run: python benchmarks/history.py [--series 1000] [--only steps|size|libraries]

The series are seeded, and go through the same reader of runs and finder of steps as the command's.
It exits with 1 if a target is missed. `--only libraries` gives the same series to ruptures and
Apache Otava, which must be installed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path

import numpy as np
from mlbench.metrics.history.findings import findings_of
from mlbench.metrics.history.runs import History
from mlbench.results.device import Facts, Health
from mlbench.results.metric import MetricResult
from mlbench.results.run import Attempt, CaseResult

RUNS, STEP, NOISE = 200, 1.05, 0.015
POSITIONS = np.arange(RUNS)


def outliers(rng):
    return np.where(rng.random(RUNS) < 0.03, rng.uniform(1.2, 2, RUNS), 1)


def drift(rng):
    return 1 + 0.1 * POSITIONS / RUNS


def waves(rng):
    return 1 + 0.03 * np.sin(POSITIONS / 100 * 2 * np.pi + rng.uniform(0, 7))


def wander(rng):
    return np.exp(np.cumsum(rng.normal(0, 0.002, RUNS)))


def gaps(rng):
    missing = (rng.random(RUNS) < 0.1) | (abs(POSITIONS - rng.integers(RUNS)) < 8)
    return np.where(missing, np.nan, 1)


def one_handset(rng, start):
    return np.zeros(RUNS, int)


def replaced(rng, start):
    """Not within five runs of the step, where nothing could tell the two apart."""
    day = rng.choice([day for day in range(20, RUNS - 20) if abs(day - start) > 5])
    return (day <= POSITIONS).astype(int)


def pool(rng, start):
    return rng.integers(3, size=RUNS)


# The noise of a run's value, what disturbs it, and which handset each run gets.
HELD_TO_TARGETS = {
    "1.5% noise": (NOISE, [], one_handset),
    "and 3% outliers": (NOISE, [outliers], one_handset),
    "and a drift of 10%": (NOISE, [drift], one_handset),
    "and gaps": (NOISE, [gaps], one_handset),
    "and the handset replaced": (NOISE, [], replaced),
    "and three handsets in turns": (NOISE, [], pool),
    "and outliers, drift, gaps and three handsets": (NOISE, [outliers, drift, gaps], pool),
    "2% noise": (0.02, [], one_handset),
}
KINDS = HELD_TO_TARGETS | {
    "3% noise": (0.03, [], one_handset),
    "1.5% noise and waves of 3%": (NOISE, [waves], one_handset),
    "1.5% noise and a random walk of 0.2% a run": (NOISE, [wander], one_handset),
}


def head(number):
    started = datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(hours=number)
    commit = f"{number:040x}"
    return {"name": "bench", "status": "passed", "commit": commit, "started": started.isoformat()}


def drawn(rng, kind, count, ratio):
    """For each series: where its step is, and each run's handset and value."""
    noise, troubles, lend = KINDS[kind]
    starts = rng.integers(10, RUNS - 10, count)
    handsets = np.array([lend(rng, start) for start in starts])
    values = rng.lognormal(3, noise, (count, RUNS)) * np.array([1, 1.08, 0.95])[handsets]
    values *= np.where(starts[:, None] <= POSITIONS, ratio, 1)
    for trouble in troubles:
        values *= np.array([trouble(rng) for _ in starts])
    return starts, handsets, values


def by_mlbench(handsets, values):
    """For each series, the runs at which it has a step."""
    history = History()
    for run in range(RUNS):
        cases = [
            {
                "id": str(case),
                "status": "passed",
                "facts": {"model": "phone", "address": str(handset)},
                "metrics": [{"name": "ms", "value": value}],
            }
            for case, (handset, value) in enumerate(
                zip(handsets[:, run].tolist(), values[:, run].tolist(), strict=True)
            )
        ]
        history.add(head(run) | {"cases": cases})
    found = [[] for _ in values]
    for step in findings_of(history).steps:
        found[int(step.metric.case)].append(step.position)
    return found


def by_ruptures(logarithms):
    """PELT, at the price that mlbench sets on a step."""
    import ruptures

    noise = np.median(np.abs(np.diff(logarithms))) / 0.954
    search = ruptures.KernelCPD("linear", min_size=3).fit(logarithms - logarithms.mean())
    return search.predict(pen=17 * noise**2)[:-1]


def by_otava(logarithms):
    from otava.analysis import compute_change_points

    return [point.index for point in compute_change_points(logarithms.tolist())[0]]


def by_library(find, handsets, values):
    return [POSITIONS[~np.isnan(row)][find(np.log(row[~np.isnan(row)]))] for row in values]


def shares(find, kind, count, sizes):
    """Of flat series, those with a step. Then for each ratio and reach, those where it is found."""
    rng = np.random.default_rng(list(KINDS).index(kind))
    yield np.mean([len(found) > 0 for found in find(*drawn(rng, kind, count, 1)[1:])])
    for ratio, reach in sizes:
        starts, handsets, values = drawn(rng, kind, count, ratio)
        present = (POSITIONS[~np.isnan(row)] for row in values)
        yield np.mean(
            [
                any(abs(runs.searchsorted(found) - runs.searchsorted(start)) <= reach)
                for start, runs, found in zip(starts, present, find(handsets, values), strict=True)
            ]
        )


def best_possible(kind, count=20_000):
    """The share found within two runs if both levels and the noise are known, and so is the fact
    that there is one step: the five places that are likeliest together.
    """
    starts, _, values = drawn(np.random.default_rng(0), kind, count, STEP)
    evidence = (np.log(values) - 3 - np.log(STEP) / 2) * np.log(STEP) / KINDS[kind][0] ** 2
    likely = evidence[:, ::-1].cumsum(axis=1)[:, ::-1]
    likely = np.exp(likely - likely.max(axis=1, keepdims=True))
    places = sum(np.roll(likely, shift, axis=1) for shift in range(-2, 3)).argmax(axis=1)
    return np.mean(abs(places - starts) <= 2)


def steps(count):
    columns = ["flat: a false step", "a 5% step: found within two runs", "2.5%: within ten"]
    print(f"| series of 200 runs | {' | '.join(columns)} |\n|---|--:|--:|--:|")
    for kind in KINDS:
        false, near, small = shares(by_mlbench, kind, count, [(STEP, 2), (1.025, 10)])
        print(f"| {kind} | {false:.1%} | {near:.1%} | {small:.1%} |", flush=True)
        if kind in HELD_TO_TARGETS and (false > 0.01 or near < 0.95):
            yield kind
    print(f"\nAt 3% noise, a method told both levels finds {best_possible('3% noise'):.1%}.")


def libraries(count):
    print("| series of 200 runs | ruptures: false | found | Otava: false | found |")
    print("|---|--:|--:|--:|--:|")
    for kind in KINDS:
        finders = (partial(by_library, find) for find in (by_ruptures, by_otava))
        cells = (
            f"{each:.0%}" for find in finders for each in shares(find, kind, count, [(STEP, 2)])
        )
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


def write_runs(folder, runs, cases, metrics):
    """As `mlbench run` writes them, with every field. A tenth of the metrics have a step."""
    rng = np.random.default_rng(0)
    case = CaseResult(
        id="infer[model=net%d]",
        stage="infer",
        status="passed",
        device="pixel",
        facts=Facts(kind="adb", model="Pixel 8", abis=["arm64-v8a"], address="3A281FDJH00"),
        health=Health(battery_percent=80, temperature_c=31.5),
        attempts=[Attempt(device="pixel", status="passed", duration_s=3.5)],
        log_head="avg 20.0 ms\n" * 5,
        metrics=[MetricResult(name=f"m{n}", value=-1, samples=[-1] * 5) for n in range(metrics)],
    )
    line = case.model_dump_json().replace("%d", "{0}")
    line = line.replace("{", "{{").replace("}", "}}").replace("{{0}}", "{0}")
    for number in range(metrics):
        line = line.replace("-1.0", f"{{{number + 1}}}", 6)
    starts = rng.integers(10, runs - 10, cases * metrics)
    starts[np.arange(len(starts)) % 10 > 0] = runs
    for run in range(runs):
        values = rng.lognormal(3, NOISE, len(starts)) * np.where(run >= starts, STEP, 1)
        rows = values.round(3).astype(str).reshape(cases, metrics).tolist()
        body = ",\n".join(line.format(number, *row) for number, row in enumerate(rows))
        (folder / f"{run}.json").write_text(f'{json.dumps(head(run))[:-1]},"cases":[{body}]}}')
    return sum(path.stat().st_size for path in folder.iterdir())


def size(runs=1000):
    print(
        "\n| 1,000 runs of 1,000 metrics | files | processor time | `json.loads` | memory | steps |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for cases, metrics in ((100, 10), (1000, 1)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            written = write_runs(folder, runs, cases, metrics)
            began = time.process_time()
            for path in sorted(folder.iterdir())[::20]:
                json.loads(path.read_bytes())
            peer = 20 * (time.process_time() - began)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [
                sys.executable,
                "-m",
                "mlbench",
                "history",
                name,
                "--json",
                "--html",
                "h.html",
            ]
            printed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        megabytes = after.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(
            f"| in {cases:,} cases | {written / 1e6:,.0f} MB | {seconds:.1f} s | {peer:.1f} s "
            f"| {megabytes:.0f} MB | {len(json.loads(printed)['steps'])} for 100 |",
            flush=True,
        )
        if seconds > 30 or megabytes > 500:
            yield f"{cases:,} cases"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=1000, help="of each kind")
    parser.add_argument("--only", choices=["steps", "size", "libraries"])
    options = parser.parse_args()
    if options.only == "libraries":
        libraries(options.series)
    # A child's peak memory starts from this process's, so the small part goes first.
    parts = {"size": size(), "steps": steps(options.series)}
    if missed := [m for key, part in parts.items() if options.only in (None, key) for m in part]:
        sys.exit(f"Missed a target: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
