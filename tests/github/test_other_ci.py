"""The examples of docs/other-ci.md."""

import re
import shlex
import subprocess
import sys

import pytest
import yaml
from junitparser import JUnitXml

from tests.support import PROJECT, mlbench, write

PAGE = (PROJECT / "docs/other-ci.md").read_text()
GITLAB, JENKINS = (re.search(f"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("yaml", "groovy"))


def gitlab():
    job = yaml.safe_load(GITLAB)["models"]
    return job["script"][0], job["artifacts"]["reports"]["junit"], job["retry"]["exit_codes"]


def jenkins():
    found = re.search(r"script: '(.*?)'.*code == (\d).*junit '(.*?)'", JENKINS, re.S)
    return found[1], found[3], int(found[2])


def test_the_gitlab_job_fits_gitlabs_schema(tmp_path):
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    done = subprocess.run([*check, write(tmp_path / "ci.yml", GITLAB)], capture_output=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("example", [gitlab, jenkins])
def test_an_example_finds_the_junit_file_and_knows_a_lab_error(tmp_path, example):
    command, junit, lab_error = example()
    manifest = "{version: 1, stages: {a: {run: 'true'}, b: {device: absent, run: 'true'}}}"
    write(tmp_path / "mlbench.yml", manifest)
    lab = {"MLBENCH_LAB": str(write(tmp_path / "lab.yml", "{version: 1, devices: {}}"))}
    assert mlbench(*shlex.split(command)[1:], cwd=tmp_path, env=lab).returncode == lab_error
    report = JUnitXml.fromfile(str(tmp_path / junit))
    assert (report.tests, report.errors, report.failures) == (2, 1, 0)
