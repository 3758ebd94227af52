"""`mlbench compare` beside Polygraphy, NumPy and plain reading, as whole processes.

    python -m venv /tmp/peers && /tmp/peers/bin/pip install polygraphy numpy
    python benchmarks/compare.py --polygraphy /tmp/peers/bin/python

It prints the tables of docs/figures.md in about four minutes. The files take 4.8 GB in the
temporary folder, and are read from the page cache. Polygraphy needs 3 GB of memory.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# This process stays free of NumPy: a child's peak memory starts from its parent's.
MAKE = """
import sys, numpy as np
folder, files, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)
for number in range(files):
    values = random.standard_normal(size, dtype=np.float32)
    noise = (random.random(size, dtype=np.float32) - 0.5) * np.float32(2e-5)
    np.save(f"{folder}/expected/{number}.npy", values)
    np.save(f"{folder}/actual/{number}.npy", values * (1 + noise))
"""
MAKE_WRONG = """
import os, numpy as np
random = np.random.default_rng(1)
for side in ("half", "noisy", "scaled"):
    os.mkdir(side)
for name in os.listdir("expected"):
    values = np.load(f"expected/{name}")
    np.save(f"half/{name}", values.astype(np.float16))
    np.save(f"noisy/{name}", values + (random.random(values.size, dtype=np.float32) - 0.5))
    np.save(f"scaled/{name}", values * np.float32(1.25))
"""
COSINE = """
import os, sys, numpy as np
for name in os.listdir("expected"):
    a, b = np.load(f"expected/{name}"), np.load(f"actual/{name}")
    assert a @ b / (np.linalg.norm(a) * np.linalg.norm(b)) > 0.99
"""
READ = """
import os, sys, numpy as np
buffer = np.empty(256 << 10, np.uint8)
for folder in sys.argv[1:]:
    for name in os.listdir(folder):
        with open(f"{folder}/{name}", "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
"""
ALLCLOSE = """
import os, sys, numpy as np
expected, actual = sys.argv[1:]
for name in os.listdir(expected):
    np.testing.assert_allclose(
        np.load(f"{actual}/{name}"), np.load(f"{expected}/{name}"), rtol=1e-3, atol=1e-3
    )
"""
POLYGRAPHY = """
import os, sys, numpy as np
from polygraphy.comparator import Comparator, IterationResult, RunResults, SimpleCompareFunc
names = sorted(os.listdir(sys.argv[1]))
# Small files are one comparison. Large ones go one at a time, or they would take twice the memory.
for batch in [names] if len(names) > 100 else [[name] for name in names]:
    results = RunResults()
    for folder in sys.argv[1:]:
        outputs = {name: np.load(f"{folder}/{name}") for name in batch}
        results.append((folder, [IterationResult(outputs)]))
    simple = SimpleCompareFunc(rtol=1e-3, atol=1e-3)
    if not Comparator.compare_accuracy(results, compare_func=simple):
        sys.exit(1)
"""
MAKE_FORMAT = """
import sys, numpy as np, onnx, safetensors.numpy
folder, form = sys.argv[1:]
values = np.random.default_rng(0).standard_normal((4, 64, 512, 512), dtype=np.float32)
np.save(f"{folder}/expected.npy", values)
values[:, 3] += 1
with open(f"{folder}/actual.bin", "wb") as file:
    if form == "npy":
        np.save(file, values)
    elif form == "npy, Fortran order":
        np.save(file, np.asfortranarray(values))
    elif form == "raw, NHWC":
        np.ascontiguousarray(values.transpose(0, 2, 3, 1)).tofile(file)
    elif form == "compressed npz":
        np.savez_compressed(file, values)
    elif form == "safetensors":
        file.write(safetensors.numpy.save({"values": values}))
    elif form == "TensorProto":
        onnx.save_tensor(onnx.numpy_helper.from_array(values), f"{folder}/actual.pb")
"""
FORMATS = {
    "npy": ["actual.bin"],
    "npy, Fortran order": ["actual.bin"],
    "raw, NHWC": ["actual.bin", "--expected-layout", "NCHW", "--actual-layout", "NHWC"],
    "compressed npz": ["actual.bin"],
    "safetensors": ["actual.bin"],
    "TensorProto": ["actual.pb"],
}
LARGE, SMALL = "4 × 256 MiB", "2,000 × 100 KB"
WORKLOADS = {LARGE: (4, 64 << 20), SMALL: (2000, 25_000)}
SIDES = ["expected", "actual"]
COMPARE = [sys.executable, "-m", "mlbench", "compare"]
OURS, PEER = "`mlbench compare`", "Polygraphy's `compare_accuracy`"
READING, NUMPY = "reading both sides, one thread", "`assert_allclose` over `np.load`"
PROGRAMS = {
    OURS: [*COMPARE, *SIDES],
    "the same, with `--atol` and `--rtol`": [*COMPARE, *SIDES, "--atol=1e-3", "--rtol=1e-3"],
    READING: [sys.executable, "-c", READ, *SIDES],
    NUMPY: [sys.executable, "-c", ALLCLOSE, *SIDES],
}
# The least that the other program's time may be, as a multiple of ours.
TARGETS = {
    (LARGE, PEER): 40,
    (SMALL, PEER): 15,
    (LARGE, NUMPY): 6,
    (SMALL, NUMPY): 1,
    (LARGE, READING): 1 / 1.25,
}
MEMORY_TARGET_MB = 150


def measure(command: list[str], folder: str, exit_code: int = 0) -> tuple[float, float]:
    """Seconds, and peak memory in MB. All run from cached bytecode, as installed packages do."""
    env = os.environ | {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode", "OPENBLAS_NUM_THREADS": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != exit_code:
        sys.exit(f"exit code {process.returncode} from {command}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def runs_on(
    workload: str, polygraphy: str | None, rounds: int
) -> dict[str, list[tuple[float, float]]]:
    with tempfile.TemporaryDirectory() as folder:
        for side in SIDES:
            Path(folder, side).mkdir()
        measure([sys.executable, "-c", MAKE, folder, *map(str, WORKLOADS[workload])], folder)
        os.sync()
        # The programs take turns, and the first round only warms the caches.
        turns = [[measure(one, folder) for one in PROGRAMS.values()] for _ in range(rounds + 1)]
        runs = {name: [turn[at] for turn in turns[1:]] for at, name in enumerate(PROGRAMS)}
        if polygraphy:  # it takes long enough that one run will do
            measure([polygraphy, "-c", POLYGRAPHY.split("names =")[0]], folder)
            runs[PEER] = [measure([polygraphy, "-c", POLYGRAPHY, *SIDES], folder)]
    return runs


def speed(polygraphy: str | None, rounds: int) -> None:
    print("| files per side | program | seconds | times mlbench's | target | peak memory |")
    print("|---|---|--:|--:|--:|--:|")
    for workload in WORKLOADS:
        runs = runs_on(workload, polygraphy, rounds)
        times = {name: statistics.median(run[0] for run in runs[name]) for name in runs}
        for name, seconds in times.items():
            ratio, least = seconds / times[OURS], TARGETS.get((workload, name))
            target = f"{least:g}×{'' if ratio >= least else ', missed'}" if least else ""
            figures = f"{seconds:.2f} | {ratio:.{2 if ratio < 10 else 0}f}× | {target}"
            peak = max(run[1] for run in runs[name])
            print(f"| {workload} | {name} | {figures} | {peak:,.0f} MB |", flush=True)


def criteria(rounds: int, mebibytes: int) -> None:
    """Each job against its peer, by the clock and by the processor's time."""
    passing, by_numpy = "a passing `max_err`", "cosine in NumPy, both sides in memory"
    jobs = {  # the command, its exit code, its peer, and the most that it may take of the peer's
        passing: ([*COMPARE, *SIDES], 0, passing, None),
        by_numpy: ([sys.executable, "-c", COSINE], 0, by_numpy, None),
        "`min_cosine`": ([*COMPARE, *SIDES, "--min-cosine=0.99"], 0, by_numpy, 1),
        "`min_snr_db` of float16": (
            [*COMPARE, "expected", "half", "--min-snr-db=60"],
            0,
            passing,
            2,
        ),
        "noise everywhere, diagnosed": ([*COMPARE, "expected", "noisy"], 1, passing, 3),
        "a wrong scale, diagnosed": ([*COMPARE, "expected", "scaled"], 1, passing, 3),
    }
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in jobs}
    with tempfile.TemporaryDirectory() as folder:
        for side in SIDES:
            Path(folder, side).mkdir()
        measure([sys.executable, "-c", MAKE, folder, "4", str(mebibytes << 18)], folder)
        measure([sys.executable, "-c", MAKE_WRONG], folder)
        os.sync()
        for _ in range(rounds + 1):
            for name, (command, code, _, _) in jobs.items():
                before = sum(os.times()[2:4])
                runs[name].append((*measure(command, folder, code), sum(os.times()[2:4]) - before))
    print(f"| 4 × {mebibytes} MiB | seconds | CPU seconds | peer | ratio | target | memory |")
    print("|---|--:|--:|---|--:|--:|--:|")
    middle = {name: [*map(statistics.median, zip(*runs[name][1:], strict=True))] for name in jobs}
    for name, (_, _, peer, most) in jobs.items():
        seconds, peak, cpu = middle[name]
        ratio = seconds / middle[peer][0]
        met = most and ratio <= most and peak <= MEMORY_TARGET_MB
        target = f"{most}×{'' if met else ', missed'}"
        against = f"{peer} | {ratio:.2f}× | {target}" if most else " | | "
        print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {against} | {peak:,.0f} MB |")


def memory() -> None:
    print("| 256 MiB with one wrong channel, as | seconds, with diagnosis | peak memory |")
    print("|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for form, arguments in FORMATS.items():
            measure([sys.executable, "-c", MAKE_FORMAT, folder, form], folder)
            seconds, peak = measure([*COMPARE, "expected.npy", *arguments], folder, exit_code=1)
            missed = "" if peak <= MEMORY_TARGET_MB else ", missed"
            print(f"| {form} | {seconds:.1f} | {peak:.0f} MB{missed} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--polygraphy", metavar="PYTHON", help="without it, its rows are left out")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["speed", "criteria", "memory"])
    parser.add_argument("--mebibytes", type=int, default=256, help="of each file, for `criteria`")
    arguments = parser.parse_args()
    if arguments.only in (None, "speed"):
        speed(arguments.polygraphy and os.path.abspath(arguments.polygraphy), arguments.rounds)
        print()
    if arguments.only in (None, "criteria"):
        criteria(arguments.rounds, arguments.mebibytes)
        print()
    if arguments.only in (None, "memory"):
        memory()


if __name__ == "__main__":
    main()
