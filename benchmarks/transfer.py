"""Pushes, pulls and short cases, against adb, ssh and rsync on the same daemons.

    scripts/lab python benchmarks/transfer.py [--rounds N] [--only TEXT]

Transfers are timed on a connected device, from the call until the files are ready in a new work
folder, with an empty cache and no digest known. The short cases time all of `mlbench run`.
The peers share one SSH connection. Every copy is compared with its source.
"""

import argparse
import filecmp
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from mlbench.devices.protocol import Push
from mlbench.devices.spec import DEVICE_KINDS

from tests.lab.control import Lab

# On the host's disk. The lab's default storage is memory, which no real device has.
OURS, THEIRS = "/tmp/mlbench", "/tmp/peer"
CASES = 100


@contextmanager
def stopwatch(times):
    os.sync()
    started = time.perf_counter()
    yield
    times.append(time.perf_counter() - started)


def shell(script):
    subprocess.run(
        ["bash", "-ec", script], check=True, stdin=subprocess.DEVNULL, capture_output=True
    )


def assert_same(source, copy):
    pairs = (
        [(file, copy / file.name) for file in source.iterdir()]
        if source.is_dir()
        else [(source, copy)]
    )
    assert all(filecmp.cmp(*pair, shallow=False) for pair in pairs), f"{copy} differs"


class Bench:
    """One device, with mlbench's way to it and its peer's."""

    def __init__(self, lab, name, folder):
        self.lab, self.name, self.folder = lab, name, folder
        self.entry = lab.entry(name, workdir=OURS)
        if self.entry["kind"] == "adb":
            self.peer = "adb"
            adb = f"adb -s {lab.serial(name)}"
            self.run, self.put, self.get = (
                f"{adb} shell",
                f"{adb} push {{}} {{}}",
                f"{adb} pull {{}} {{}}",
            )
        else:
            self.peer = "ssh and rsync"
            ssh = f"ssh -F {lab.ssh_config} -S {folder}/master"
            shell(f"{ssh} -M -N -f {name} >/dev/null 2>&1")
            rsync = f"rsync -a -e {shlex.quote(ssh)}"
            self.run = f"{ssh} {name}"
            self.put, self.get = f"{rsync} {{}} {name}:{{}}", f"{rsync} {name}:{{}} {{}}"

    def on_host(self, path):
        return self.lab.root(self.name) / path.lstrip("/")

    def clear(self):
        for folder in (self.on_host(OURS), self.on_host(THEIRS), self.folder / "back"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()

    @contextmanager
    def device(self, source):
        for file in [source, *source.glob("*")]:
            file.touch()  # so that no digest is remembered
        self.clear()
        time.sleep(0.05)
        spec = DEVICE_KINDS[self.entry["kind"]].model_validate(self.entry)
        with closing(spec.create(self.name, self.folder)) as device:
            device.connect()
            yield device

    def big_file(self, ours, theirs):
        source = self.folder / "big"
        with self.device(source) as device:
            with stopwatch(ours):
                workspace = device.workspace("big")
                workspace.push([Push(source, "big")])
            assert_same(source, self.on_host(workspace.path) / "big")
        self.clear()
        with stopwatch(theirs):
            shell(self.put.format(source, THEIRS))
        assert_same(source, self.on_host(THEIRS) / "big")

    def small_files(self, ours, theirs):
        source, back = self.folder / "small", self.folder / "back"
        with self.device(source) as device, stopwatch(ours):
            workspace = device.workspace("small")
            workspace.push([Push(source, "small")])
            workspace.pull(workspace.entries(), back)
        assert_same(source, back / "small")
        self.clear()
        with stopwatch(theirs):
            shell(f"{self.put.format(source, THEIRS)}; {self.get.format(f'{THEIRS}/small', back)}")
        assert_same(source, back / "small")

    def short_cases(self, ours, theirs):
        inputs, back = self.folder / "inputs", self.folder / "back"
        stage = {
            "device": "device",
            "matrix": {"n": list(range(CASES))},
            "push": [{"from": "inputs/${{ matrix.n }}", "to": "in"}],
            "run": "cat in > out",
            "pull": ["out"],
        }
        manifest = self.folder / "mlbench.yml"
        manifest.write_text(json.dumps({"version": 1, "stages": {"copy": stage}}))
        lab_file = self.lab.write_file(self.folder / "lab.yml", device=self.entry)
        self.clear()
        with stopwatch(ours):
            shell(f"{sys.executable} -m mlbench run {manifest} --lab {lab_file} --out {back}")
        for number, case in enumerate(json.loads((back / "results.json").read_text())["cases"]):
            assert_same(inputs / str(number), back / case["dir"] / "files/out")
        self.clear()
        steps = [
            self.put.format(f"{inputs}/$n", f"{THEIRS}/in"),
            f"{self.run} 'cd {THEIRS} && cat in > out'",
            self.get.format(f"{THEIRS}/out", f"{back}/$n"),
            f"{self.run} 'rm {THEIRS}/*'",
        ]
        with stopwatch(theirs):
            shell(f"for n in $(seq 0 {CASES - 1}); do {'; '.join(steps)}; done")
        assert_same(inputs, back)


# The work, its method, and the most that ours may take of the peer's time over adb and over SSH.
ROWS = [
    ("first push of 256 MiB", Bench.big_file, 1.25, 1.25),
    ("push and pull of 1,000 × 10 KiB", Bench.small_files, 1 / 3, 1),
    (f"{CASES} short cases", Bench.short_cases, 1 / 2, 1 / 10),
]


def make_inputs(folder):
    (folder / "big").write_bytes(os.urandom(256 << 20))
    for name, count, size in (("small", 1000, 10 << 10), ("inputs", CASES, 1 << 10)):
        (folder / name).mkdir()
        for number in range(count):
            (folder / name / str(number)).write_bytes(os.urandom(size))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many counts")
    parser.add_argument("--only", default="", help="only the rows whose name holds this text")
    options = parser.parse_args()
    if "LAB_RUN" not in os.environ:
        parser.error("run it inside the test lab: scripts/lab python benchmarks/transfer.py")
    lab = Lab()
    print("| work | against | peer | mlbench | ratio | target |\n|---|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        make_inputs(folder)
        benches = [Bench(lab, name, folder) for name in ("phone1", "openssh")]
        for work, measure, *targets in filter(lambda row: options.only in row[0], ROWS):
            for bench, target in zip(benches, targets, strict=True):
                ours, theirs = [], []
                for _ in range(options.rounds):
                    measure(bench, ours, theirs)
                our_time, their_time = statistics.median(ours), statistics.median(theirs)
                ratio = our_time / their_time
                print(
                    f"| {work} | {bench.peer} | {their_time:.2f} s | {our_time:.2f} s | {ratio:.2f}"
                    f" | ≤ {target:.2f}: {'met' if ratio <= target else 'missed'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
