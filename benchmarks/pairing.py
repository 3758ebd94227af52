"""`mlbench.compare` with `pair_by="value"`, beside the same tensors paired by name.

    python benchmarks/pairing.py

It prints the table of docs/figures.md in under a minute. The times are CPU times of the call
alone, so the start of a process does not flatter the ratio.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import mlbench
import numpy as np

SHAPES = {
    "all 1x8x8x8, so that no shape tells a partner or a layout": [(1, 8, 8, 8)],
    "four shapes of 1 to 25 thousand values": [
        (1, 32, 28, 28),
        (1, 64, 14, 14),
        (1, 128, 7, 7),
        (1, 1000, 1, 1),
    ],
}


def layers(shapes, count, seed):
    """Each resembles the one of its shape before it, as in a residual network."""
    random, latest = np.random.default_rng(seed), dict.fromkeys(shapes, 0)
    for number in range(count):
        shape = shapes[number % len(shapes)]
        latest[shape] = 0.8 * latest[shape] + random.standard_normal(shape, np.float32)
        yield latest[shape]


def seconds(rounds, *sides, **options):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        result = mlbench.compare(*sides, **options)
        times.append(time.process_time() - start)
    return min(times), result


def rows(folder, shapes, count, rounds):
    right, other = (list(layers(shapes, count, seed)) for seed in (0, 1))
    half = count // 2
    runs = {"healthy": right, "unrelated from the middle on": right[:half] + other[half:]}
    expected, named, renamed = (folder / f"{name}.npz" for name in ("expected", "named", "renamed"))
    np.savez(expected, **{f"layer{n}": values for n, values in enumerate(right)})
    for label, run in (runs | {"another model": other}).items():
        np.savez(named, **{f"layer{n}": values for n, values in enumerate(run)})
        turned = (np.ascontiguousarray(values.transpose(0, 2, 3, 1)) for values in run)
        np.savez(renamed, **{f"blob{n}": values for n, values in enumerate(turned)})
        by_name, known = seconds(rounds, expected, named)
        by_value, found = seconds(rounds, expected, renamed, pair_by="value")
        assert (found.status, found.first_divergence_name) == (
            known.status,
            known.first_divergence_name,
        )
        true = sum(one.partner == one.name.replace("layer", "blob") for one in found.tensors)
        times = f"{by_name:.2f} | {by_value:.2f} | {by_value / by_name:.1f}"
        yield f"{label} | {times} | {true:,} | {found.status}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensors", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| tensors | actual side | by name, s | by value, s | ratio | true pairs | verdict |")
    print("|---|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for title, some in SHAPES.items():
            for row in rows(Path(scratch), some, arguments.tensors, arguments.rounds):
                print(f"| {title} | {row} |", flush=True)
