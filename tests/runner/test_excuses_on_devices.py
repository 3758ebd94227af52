import json

import mlbench
import pytest

from tests.devices.stations import REMOTES
from tests.support import write


@pytest.mark.parametrize("name", REMOTES)
def test_no_excuse_covers_a_script_that_the_devices_shell_refused(lab, name, tmp_path):
    scripts = {"syntax": "if then", "folder": "cd absent", "input": "cat <absent", "real": "exit 1"}
    stages = {
        stage: {"device": "it", "run": script, "expect_failure": "a known fault"}
        for stage, script in scripts.items()
    }
    manifest = write(tmp_path / "m.yml", json.dumps({"version": 1, "stages": stages}))
    devices = {"version": 1, "devices": {"it": lab.entry(name)}}
    lab_file = write(tmp_path / "lab.yml", json.dumps(devices))
    cases = mlbench.run(manifest, lab=lab_file, out=tmp_path / "out").cases
    assert [case.id for case in cases if not case.red] == ["real"], [c.log_head for c in cases]
