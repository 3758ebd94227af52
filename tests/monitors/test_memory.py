import shutil
import subprocess

import pytest
from mlbench.devices.defaults import capabilities_of
from mlbench.devices.posix.capabilities.memory import ShellMemory
from mlbench.devices.protocol import Push

from tests.lab.rig.devices import on, run
from tests.planning import mistakes_of
from tests.runner.in_process import run_here

MIB = 1 << 20
# hog MIB TENTHS FORKS takes the memory, forks, and holds it for that long.
HOG = """#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
  size_t size = (size_t)atoi(words[1]) << 20;
  memset(malloc(size), 1, size);
  for (int forks = atoi(words[3]); forks-- && fork();) {}
  usleep(atoi(words[2]) * 100000);
  while (wait(0) > 0) {}
}
"""


@pytest.fixture(scope="module")
def hog(tmp_path_factory):
    path = tmp_path_factory.mktemp("hog") / "hog"
    command = ["gcc", "-static", "-fno-builtin", "-xc", "-", "-o", path]
    subprocess.run(command, input=HOG.encode(), check=True)
    return path


@on("host", "adb", "openssh", "dropbear", heavy=["container"])
def test_the_peak_is_that_of_the_whole_tree_on_every_kind(rig, hog):
    meter, workspace = capabilities_of(rig.device).memory, rig.device.workspace("memory")
    workspace.push([Push(hog, "hog")])
    for script, mib in {
        "./hog 60 0 0": 60,  # it ends the moment that it peaks
        "./hog 30 0 0; ./hog 40 0 0": 40,
        "./hog 30 15 0 & (setsid ./hog 30 15 0 &); ./hog 30 15 0; wait": 90,
        "./hog 60 8 2": 60,  # shared pages count once
    }.items():
        ran = run(workspace, meter.measuring(script, workspace.path))
        assert (ran.exit.code, ran.stdout, ran.stderr) == (0, b"", b""), script
        peak = meter.peak(workspace.path)
        assert (peak.size / MIB, peak.sampled_only) == (pytest.approx(mib + 5, abs=6), False), (
            script
        )


@on("host", "adb", "adb-v1", "openssh", "dropbear")
def test_a_measured_command_behaves_as_any_other(rig):
    meter, workspace = capabilities_of(rig.device).memory, rig.device.workspace("memory")
    for script in (
        "echo out; echo err >&2; ls -A; env | grep -v '^_=\\|SHLVL' | sort; exit 3",
        "false | true\necho 'pipes' \"$#\"\n\n  # kept\nfalse\necho never",
        "kill -SEGV $$",
    ):
        plain = run(workspace, script)
        measured = run(workspace, meter.measuring(script, workspace.path))
        meter.peak(workspace.path)
        assert (measured.exit.code, measured.stdout) == (plain.exit.code, plain.stdout)
        assert measured.stderr == plain.stderr or plain.exit.code > 128
    assert run(workspace, meter.measuring(rig.sleep, workspace.path), timeout=1).exit.timed_out
    rig.await_sleepers(0)


@on("host")
@pytest.mark.parametrize("python", ["python3", "false"])
def test_a_device_without_time_uses_python_or_else_samples(rig, hog, python):
    meter, workspace = ShellMemory(rig.device, shutil.which(python)), rig.device.workspace("m")
    meter._choices = meter._choices[1:]
    run(workspace, meter.measuring(f"{hog} 50 5 0", workspace.path))
    peak = meter.peak(workspace.path)
    assert (peak.size / MIB, peak.sampled_only) == (pytest.approx(52, abs=3), python == "false")


def test_the_metric_is_in_mib_and_is_gated(tmp_path, hog):
    stage = f"""
        a:
          matrix: {{size: [20, 80]}}
          run: {hog} ${{{{ matrix.size }}}} 0 0
          repeat: 2
          metrics: {{memory: {{peak_memory: true, max: 50}}}}
    """
    small, large = run_here(tmp_path, stage).values()
    assert (small.status, large.status, large.cause.code) == ("passed", "failed", "metric")
    [metric] = large.metrics
    assert (metric.unit, metric.samples) == ("MiB", pytest.approx([82, 82], abs=3))


def test_the_memory_of_a_host_tool_is_not_passed_off_as_the_devices(tmp_path):
    stage = "a: {run: x, run_on: host, device: {kind: adb}, metrics: {m: {peak_memory: true}}}"
    assert "run_on: host" in mistakes_of(tmp_path, stage)[0]
