"""Transfers and whole runs, against adb, ssh and rsync on the same daemons. About 7 minutes.

    scripts/lab -n 16 python benchmarks/transfer.py [--rounds N] [--only TEXT] [--slow-link]

The first two rows are timed on a connected device, from the call until the files are in place,
with an empty cache and no digest known. The others time all of `mlbench run`, start-up included.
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
SHORT_CASES, MODELS, LONG_CASES, PHONES = 100, 20, 400, 16


class SlowLab(Lab):
    """The same devices, each behind a relay of 35 MB/s and 5 ms."""

    def __init__(self):
        super().__init__()
        ports = [str(Lab.port(self, name)) for name in self.names]
        relay = [sys.executable, Path(__file__).with_name("slow_link.py"), *ports]
        said = subprocess.Popen(relay, stdout=subprocess.PIPE).stdout  # it ends with the lab
        self._ports = {name: int(said.readline()) for name in self.names}
        for name in self.phones:
            shell(f"adb connect {self.serial(name)}; adb -s {self.serial(name)} wait-for-device")
        shell(f"ssh-keyscan -p {self.port('openssh')} 127.0.0.1 >>{self.known_hosts}")

    def port(self, name):
        return self._ports[name]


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


def mlbench_run(folder, lab_file, **stages):
    """The seconds that a whole run takes, and its cases."""
    manifest, out, times = folder / "mlbench.yml", folder / "results", []
    manifest.write_text(json.dumps({"version": 1, "stages": stages}))
    shutil.rmtree(out, ignore_errors=True)
    with stopwatch(times):
        shell(f"{sys.executable} -m mlbench run {manifest} --lab {lab_file} --out {out}")
    return times[0], json.loads((out / "results.json").read_text())["cases"]


def pulled(folder, case):
    return folder / "results" / case["dir"] / "files/out"


def loopback_bytes():
    """All that has crossed the lab's network, as the kernel counts it."""
    return int(Path("/proc/net/dev").read_text().partition(" lo:")[2].split()[0])


def print_row(work, against, theirs, ours, target, form="{:.2f} s"):
    ratio = ours / theirs
    verdict = "met" if ratio <= target else "missed"
    cells = [work, against, form.format(theirs), form.format(ours)]
    cells.append(f"{ratio:.3f}" if ratio >= 0.001 else f"{ratio:.5f}")
    print(f"| {' | '.join(cells)} | ≤ {target:.3g}: {verdict} |", flush=True)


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
            ssh = f"ssh -F {lab.ssh_config} -p {lab.port(name)} -S {folder}/master"
            shell(f"{ssh} -O check {name} || {ssh} -M -N -f {name} >/dev/null 2>&1")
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
            "matrix": {"n": list(range(SHORT_CASES))},
            "push": [{"from": "inputs/${{ matrix.n }}", "to": "in"}],
            "run": "cat in > out",
            "pull": ["out"],
        }
        lab_file = self.lab.write_file(self.folder / "lab.yml", device=self.entry)
        self.clear()
        seconds, cases = mlbench_run(self.folder, lab_file, copy=stage)
        ours.append(seconds)
        for number, case in enumerate(cases):
            assert_same(inputs / str(number), pulled(self.folder, case))
        self.clear()
        steps = [
            self.put.format(f"{inputs}/$n", f"{THEIRS}/in"),
            f"{self.run} 'cd {THEIRS} && cat in > out'",
            self.get.format(f"{THEIRS}/out", f"{back}/$n"),
            f"{self.run} 'rm {THEIRS}/*'",
        ]
        with stopwatch(theirs):
            shell(f"for n in $(seq 0 {SHORT_CASES - 1}); do {'; '.join(steps)}; done")
        assert_same(inputs, back)


def against_both_peers(measure, *targets):
    """`targets` are the most that ours may take of the peer's time, over adb and over SSH."""

    def rows(work, lab, folder, rounds):
        for name, target in zip(("phone1", "openssh"), targets, strict=True):
            bench, ours, theirs = Bench(lab, name, folder), [], []
            for _ in range(rounds):
                measure(bench, ours, theirs)
            print_row(work, bench.peer, *map(statistics.median, (theirs, ours)), target)

    return rows


def model_zoo(work, lab, folder, rounds):
    """The script pushes the runtime once to each phone, and runs the host's part in place."""
    phones = [Bench(lab, name, folder) for name in ("phone1", "phone2")]
    infer = "test -s runtime && head -c 1024 {} > out && sleep 0.5"
    stage = {
        "matrix": {"model": list(range(MODELS)), "on": ["host", "phone1", "phone2"]},
        "device": "${{ matrix.on }}",
        "push": ["runtime", {"from": "models/${{ matrix.model }}", "to": "model"}],
        "run": infer.format("model"),
        "pull": ["out"],
    }
    each_model = f"for n in $(seq 0 {MODELS - 1}); do {{}}; done".format
    script = [f"cd {folder}", each_model(infer.format("models/$n") + "; mv out back/host-$n")]
    for phone in phones:
        phone.clear()
        steps = [
            phone.put.format("models/$n", f"{THEIRS}/model"),
            f"{phone.run} 'cd {THEIRS} && {infer.format('model')}'",
            phone.get.format(f"{THEIRS}/out", f"back/{phone.name}-$n"),
        ]
        script += [phone.put.format("runtime", THEIRS), each_model("; ".join(steps))]
    lab_file = lab.write_file(folder / "lab.yml", **{phone.name: phone.entry for phone in phones})
    mlbench_run(folder, lab_file, infer=stage)
    ours, theirs = [], []
    for _ in range(rounds):
        before = loopback_bytes()
        seconds, cases = mlbench_run(folder, lab_file, infer=stage)
        ours.append(seconds)
        between = loopback_bytes()
        with stopwatch(theirs):
            shell("\n".join(script))
        sizes = (loopback_bytes() - between) / 1e6, (between - before) / 1e6
    for number, case in enumerate(cases):
        model = number // 3
        expected = folder / f"back/{case['device']}-{model}"
        assert expected.read_bytes() == (folder / f"models/{model}").read_bytes()[:1024]
        assert_same(expected, pulled(folder, case))
    print_row(work, "a script", *map(statistics.median, (theirs, ours)), 1 / 3)
    print_row("the same, in bytes on the network", "a script", *sizes, 0.01, "{:,.2f} MB")


def many_phones(work, lab, folder, rounds):
    stage = {"device": {"kind": "adb"}, "matrix": {"n": list(range(LONG_CASES))}, "run": "sleep 1"}
    entries = {name: lab.entry(name, workdir=OURS) for name in lab.phones[:PHONES]}
    if len(entries) < PHONES:
        sys.exit(f"this row needs {PHONES} phones: scripts/lab -n {PHONES} ...")
    lab_file = lab.write_file(folder / "lab.yml", **entries)
    times = [mlbench_run(folder, lab_file, wait=stage)[0] for _ in range(rounds)]
    against = f"{LONG_CASES} s ÷ {PHONES}"
    print_row(work, against, LONG_CASES / PHONES, statistics.median(times), 1.05)


ROWS = {
    "first push of 256 MiB": against_both_peers(Bench.big_file, 1.1, 1.1),
    "push and pull of 1,000 × 10 KiB": against_both_peers(Bench.small_files, 1 / 3, 0.9),
    f"{SHORT_CASES} short cases": against_both_peers(Bench.short_cases, 1 / 3, 1 / 10),
    f"{MODELS} models, 200 MiB runtime, 2 phones and the host, second run": model_zoo,
    f"{LONG_CASES} cases of 1 s on {PHONES} phones": many_phones,
}


def make_inputs(folder):
    for name, size in (("big", 256 << 20), ("runtime", 200 << 20)):
        (folder / name).write_bytes(os.urandom(size))
    for name, count, size in (
        ("small", 1000, 10 << 10),
        ("inputs", SHORT_CASES, 1 << 10),
        ("models", MODELS, 10 << 20),
    ):
        (folder / name).mkdir()
        for number in range(count):
            (folder / name / str(number)).write_bytes(os.urandom(size))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many counts")
    parser.add_argument("--only", default="", help="only the rows whose name holds this text")
    parser.add_argument("--slow-link", action="store_true", help="35 MB/s and 5 ms to each device")
    options = parser.parse_args()
    if "LAB_RUN" not in os.environ:
        parser.error(f"run it inside the test lab: scripts/lab -n {PHONES} python {sys.argv[0]}")
    lab = SlowLab() if options.slow_link else Lab()
    print("| work | against | peer | mlbench | ratio | target |\n|---|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        # An installed package starts from byte code, which a first run leaves here.
        os.environ["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        warm_up = {name: {"device": name, "run": "true"} for name in ("host", "phone1", "openssh")}
        mlbench_run(folder, lab.folder / "lab.yml", **warm_up)
        make_inputs(folder)
        for work, rows in ROWS.items():
            if options.only in work:
                rows(work, lab, folder, options.rounds)


if __name__ == "__main__":
    main()
