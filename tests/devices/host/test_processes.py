import os
import subprocess

from mlbench.devices.host import processes


def test_without_proc_a_runs_processes_are_found_through_ps(monkeypatch):
    monkeypatch.setattr(processes, "_processes", lambda since: processes.from_ps())
    marker = os.urandom(8).hex()
    ours = subprocess.Popen(["sleep", "60"], env=os.environ | {"MLBENCH_RUN": marker})
    other = subprocess.Popen(["sleep", "60"])
    processes.end_marked(marker)
    other.terminate()
    assert (ours.wait(20), other.wait(20)) == (-9, -15)
