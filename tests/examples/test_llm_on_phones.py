"""examples/llm-on-phones, on the lab's phones, from a server on loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from tests.file_server import once, serving
from tests.lab.control import wait_until
from tests.llama_cpp import llama_programs
from tests.running import run
from tests.support import MLBENCH, PROJECT, cases_of, write

BEFORE = {
    "dumpsys-power": "  mWakefulness=Asleep\n",
    "fixed-performance-mode": "false\n",
    "settings-system-screen_off_timeout": "30000\n",
    "settings-global-zen_mode": "0\n",
}
# Holds the step that /tmp/hold names, the first time that it comes.
AT = '[ "$(cat /tmp/hold)" != "$1" ] || { echo held >/tmp/hold; sleep 2; }'
STAND_IN = """#!/system/bin/sh
sh /tmp/at benchmark
grep -q true /stand-ins/fixed-performance-mode && test -s "$2" || exit
python3 -c 'b"x" * (40 << 20)'
echo '| model     |     size | params | backend | threads |   test |           t/s |'
echo '| --------- | -------: | -----: | ------- | ------: | -----: | ------------: |'
echo "| llama F16 | 7.01 MiB | 3.67 M | CPU     |       1 |  pp$4 | 900.00 ± 0.00 |"
echo "| llama F16 | 7.01 MiB | 3.67 M | CPU     |       1 |  tg$6 | 300.00 ± 0.00 |"
"""


class Job:
    def __init__(self, lab, folder, server):
        self.lab, self.folder, self.server = lab, folder, server
        self.build, self.model = folder / "bin", os.urandom(1 << 20)
        write(self.build / "llama-bench", STAND_IN).chmod(0o755)
        for phone in lab.phones[:2]:
            for name, text in BEFORE.items():
                lab.put(phone, f"/stand-ins/{name}", text)
            lab.put(phone, "/tmp/at", AT)
            lab.put(phone, "/tmp/hold", "")
            pause = 'if [ "$3" = true ]; then sh /tmp/at set-up; else sh /tmp/at teardown; fi\n'
            stand_in = (lab.root(phone) / "system/bin/cmd").read_text()
            lab.put(phone, "/system/bin/cmd", stand_in + pause)

    def start(self, phones, *acts):
        self.lab.write_file(self.folder / "lab.yml", *phones)
        values = self.server.offer("tiny.gguf", self.model, *acts)
        values |= {"build": self.build, "prompt": 16, "generate": 8, "repeat": 2}
        words = ["run", PROJECT / "examples/llm-on-phones/mlbench.yml", "--lab=lab.yml"]
        words += [f"--set={name}={value}" for name, value in values.items()]
        return subprocess.Popen([*MLBENCH, *words], cwd=self.folder, stdout=subprocess.PIPE)

    def settings_of(self, phone):
        return {file.name: file.read_text() for file in self.lab.root(phone).glob("stand-ins/*")}

    def use_the_real_tool(self):
        program = shutil.copy(llama_programs() / "llama-bench", self.build)
        linked = subprocess.check_output(["ldd", llama_programs() / "llama-bench"], text=True)
        for library in re.findall(r"=> (/\S+)", linked):
            if not library.startswith(("/lib", "/usr/lib")):  # the phones see the host's own
                shutil.copy(library, self.build)
        assert open(program, "rb").read(4) == b"\x7fELF"  # noqa: SIM115
        maker = PROJECT / "examples/llama-bench/make_model.py"
        subprocess.run([sys.executable, maker, self.folder / "tiny.gguf"], check=True)
        self.model = (self.folder / "tiny.gguf").read_bytes()


@pytest.fixture
def job(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        yield Job(lab, tmp_path, server)


@pytest.mark.parametrize("tool", ["stand-in", pytest.param("real", marks=pytest.mark.heavy)])
def test_each_phone_is_set_up_timed_measured_and_restored_after_one_download(job, tool):
    if tool == "real":
        job.use_the_real_tool()
    with job.start(["phone1", "phone2"]) as process:
        said = process.communicate(timeout=240)[0].decode()
    assert process.returncode == 0, said
    cases = cases_of(job.folder)
    assert list(cases) == ["bench@phone1", "bench@phone2"]
    for case in cases.values():
        metrics = {metric["name"]: metric for metric in case["metrics"]}
        assert list(metrics) == ["speed/pp16", "speed/tg8", "memory"]
        assert {len(metric["samples"]) for metric in metrics.values()} == {2}
        assert 10 < metrics["memory"]["value"] < 500
        assert job.settings_of(case["device"]) == BEFORE
    assert len(job.server.requests) == 1


STEPS = ["download", "set-up", "push", "benchmark", "teardown"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
@pytest.mark.parametrize(
    "step", [pytest.param(s, marks=[pytest.mark.heavy] * (s != "benchmark")) for s in STEPS]
)
def test_a_job_that_is_stopped_at_any_step_leaves_the_settings_as_they_were(lab, job, step, number):
    hold, go = lab.put("phone1", "/tmp/hold", step), threading.Event()
    reached = {
        "download": lambda: job.server.requests,
        "push": lambda: any(
            part.stat().st_size for part in lab.workdir("phone1").glob("run-*/part-*")
        ),
    }.get(step, lambda: hold.read_text() == "held\n")
    if step == "push":
        lab.slow_down("phone1", 200_000)
    with job.start(["phone1"], *[once(go)] * (step == "download")) as process:
        wait_until(reached, f"it is at {step}")
        assert (job.settings_of("phone1") == BEFORE) == (step == "download")
        process.send_signal(number)
        process.communicate(timeout=60)
    go.set()
    if number == signal.SIGKILL:
        lab.speed_up()
        next_run = run(job.folder, "next: {device: phone1, run: 'true'}", "--lab=lab.yml")
        assert next_run.returncode == 0, next_run.stdout
    assert job.settings_of("phone1") == BEFORE
