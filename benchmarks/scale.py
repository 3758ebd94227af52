"""How time and memory grow with the number of cases, the size of a log and the number of devices.

Run: python benchmarks/scale.py                         cases and logs, on the host
     scripts/lab -n 64 python benchmarks/scale.py devices
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MB = 1e6


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of one whole mlbench process."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "mlbench", *arguments]
    with (folder / "console.txt").open("w") as console:
        process = subprocess.Popen(command, cwd=folder, stdout=console)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "console.txt").read_text()[-2000:])
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / MB


def write(folder: Path, **stages: dict) -> None:
    (folder / "mlbench.yml").write_text(json.dumps({"version": 1, "stages": stages}))


def many_cases(folder: Path, count: int) -> dict[str, tuple[float, float]]:
    """A tenth of the cases make a file, which the rest push, read and check."""
    models = list(range(count // 10))
    write(
        folder,
        convert={"matrix": {"model": models}, "run": "echo ${{ matrix.model }} >m", "pull": "m"},
        infer={
            "needs": "convert",
            "matrix": {"model": models, "variant": list(range(9))},
            "push": "${{ needs.convert.dir }}/m",
            "run": "read model <m; echo model $model, variant ${{ matrix.variant }}",
            "checks": [{"log": {"contains": "model ${{ matrix.model }},"}}],
        },
    )
    return {
        "plan": min(measure(folder, "plan") for _ in range(3)),
        "run": measure(folder, "run", "--out", str(count)),
        "report": min(measure(folder, "report", str(count)) for _ in range(3)),
    }


def on_the_host(folder: Path) -> None:
    small, large = many_cases(folder, 1_000), many_cases(folder, 10_000)
    print("| command | 1,000 cases | 10,000 cases | growth (target 12×) | memory (target 300 MB) |")
    print("|---|--:|--:|--:|--:|")
    for name, (seconds, memory) in large.items():
        before = small[name][0]
        cells = f"{before:.2f} s | {seconds:.2f} s | {seconds / before:.1f}× | {memory:.0f} MB"
        print(f"| `{name}` | {cells} |")
    print("\n| a case that prints | time | memory |\n|---|--:|--:|")
    for size, words in ((2_000, "2 kB"), (2_000_000_000, "2 GB")):
        script = f"(yes a line of a long log || true) | head -c {size}"
        write(folder, talk={"run": script, "checks": [{"log": {"absent": "error"}}]})
        seconds, memory = measure(folder, "run")
        print(f"| {words} | {seconds:.1f} s | {memory:.0f} MB |")


def on_phones(folder: Path) -> None:
    """Each case notes when it starts and ends, which shows how many ran at once."""
    phones = len(os.environ["LAB_SERIALS"].split())
    stage = {"device": {"kind": "adb"}, "matrix": {"n": list(range(phones * 2))}}
    write(folder, wait=stage | {"run": "date +%s; sleep 10; date +%s"})
    seconds, memory = measure(folder, "run")
    cases = json.loads((folder / "mlbench-results/results.json").read_text())["cases"]
    spans = [tuple(map(int, case["log_head"].split())) for case in cases]
    at_once = max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)
    print("| phones | cases of 10 s | most at once | time | memory |\n|--:|--:|--:|--:|--:|")
    print(f"| {phones} | {len(cases)} | {at_once} | {seconds:.1f} s | {memory:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package starts from byte code, which the first command leaves here.
        os.environ["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        write(Path(scratch), warm_up={"run": "true"})
        measure(Path(scratch), "run")
        # An installed package starts from byte code, which a first run leaves here.
        os.environ["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        write(Path(scratch), warm={"run": "true"})
        measure(Path(scratch), "run")
        (on_phones if sys.argv[1:] == ["devices"] else on_the_host)(Path(scratch))
