"""`mlbench compare` beside Polygraphy, NumPy and plain reading, as whole processes.

Run: python benchmarks/compare.py --polygraphy PYTHON

PYTHON is an interpreter that has Polygraphy and NumPy: `pip install polygraphy numpy`.
The files take 2.5 GB in the temporary folder, and are read from the page cache.
With --memory it measures peak memory instead, for a failing tensor in each format.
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
from polygraphy.comparator import Comparator, CompareFunc, IterationResult, RunResults
results = RunResults()
for folder in sys.argv[1:]:
    outputs = {name: np.load(f"{folder}/{name}") for name in sorted(os.listdir(folder))}
    results.append((folder, [IterationResult(outputs)]))
simple = CompareFunc.simple(rtol=1e-3, atol=1e-3)
sys.exit(not Comparator.compare_accuracy(results, compare_func=simple))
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
WORKLOADS = {"4 × 256 MiB": (4, 64 << 20), "2,000 × 100 KB": (2000, 25_000)}
COMPARE = [sys.executable, "-m", "mlbench", "compare"]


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


def speed(polygraphy: str | None, rounds: int) -> None:
    print("| files per side | program | seconds | against mlbench | peak memory |")
    print("|---|---|--:|--:|--:|")
    for workload, (files, size) in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            sides = ["expected", "actual"]
            for side in sides:
                Path(folder, side).mkdir()
            measure([sys.executable, "-c", MAKE, folder, str(files), str(size)], folder)
            os.sync()
            programs = {
                "`mlbench compare`": [*COMPARE, *sides],
                "reading both sides, one thread": [sys.executable, "-c", READ, *sides],
                "`assert_allclose` over `np.load`": [sys.executable, "-c", ALLCLOSE, *sides],
            }
            runs = {name: [] for name in programs}
            for _ in range(rounds + 1):
                for name, command in programs.items():
                    runs[name].append(measure(command, folder))
            runs = {name: found[1:] for name, found in runs.items()}  # the first warmed the caches
            if polygraphy:  # it takes long enough that one run will do
                measure([polygraphy, "-c", POLYGRAPHY.split("results =")[0]], folder)
                runs["Polygraphy"] = [measure([polygraphy, "-c", POLYGRAPHY, *sides], folder)]
            times = {name: statistics.median(run[0] for run in runs[name]) for name in runs}
            for name, seconds in times.items():
                ratio, peak = (
                    seconds / times["`mlbench compare`"],
                    max(run[1] for run in runs[name]),
                )
                print(f"| {workload} | {name} | {seconds:.2f} | {ratio:.2f}× | {peak:,.0f} MB |")


def memory() -> None:
    print("| 256 MiB, one channel wrong | seconds, with diagnosis | peak memory |")
    print("|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for form, arguments in FORMATS.items():
            measure([sys.executable, "-c", MAKE_FORMAT, folder, form], folder)
            seconds, peak = measure([*COMPARE, "expected.npy", *arguments], folder, exit_code=1)
            print(f"| {form} | {seconds:.1f} | {peak:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--polygraphy", metavar="PYTHON", help="without it, its rows are left out")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memory", action="store_true")
    arguments = parser.parse_args()
    if arguments.memory:
        memory()
    else:
        speed(arguments.polygraphy and os.path.abspath(arguments.polygraphy), arguments.rounds)


if __name__ == "__main__":
    main()
