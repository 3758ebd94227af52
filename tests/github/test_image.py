"""Builds the Dockerfile with no registry, on a Debian that debootstrap makes from apt's mirror."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.github.standin import TOKEN
from tests.github.tools import installed
from tests.support import PROJECT, cases_of, require, write

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1500)]


def output(*command, code=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == code, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def make_base(folder):
    query = ["--format", "$(REPO_URI)", "Codename: bookworm", "Label: Debian"]
    mirrors = output("apt-get", "indextargets", *query).split()
    require(mirrors, "a Debian 12 mirror")
    root = folder / "debian"
    output("debootstrap", "--variant=minbase", "bookworm", root, mirrors[0])
    shutil.copytree(installed("wheels"), root / "wheels")
    write(root / "etc/pip.conf", "[global]\nno-index = true\nfind-links = /wheels\n")
    output("tar", "-C", root, "-cf", folder / "debian.tar", ".")
    return folder / "debian.tar"


@pytest.fixture
def podman():
    """The command, with a store of its own that holds the image."""
    tools = all(map(shutil.which, ["podman", "runc", "debootstrap"]))
    require(tools and os.getuid() == 0, "podman as root, with runc and debootstrap,")
    with tempfile.TemporaryDirectory() as name:  # podman takes only a short path as its runroot
        folders = [f"--{each}={name}/{each}" for each in ("root", "runroot", "tmpdir")]
        podman = ["podman", *folders, "--runtime=runc", "--cgroup-manager=cgroupfs"]
        try:
            path = "--change=ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin"
            output(*podman, "import", path, make_base(Path(name)), "localhost/debian")
            options = ["--pull-never", "--network=host", "--build-arg=BASE=localhost/debian"]
            output(*podman, "build", *options, "--tag=mlbench", PROJECT)
            yield podman
        finally:
            subprocess.run([*podman, "rmi", "--all", "--force"], capture_output=True)
            subprocess.run(["umount", f"{name}/root/overlay"], capture_output=True)


def test_the_image_works_as_the_docs_say(podman, tmp_path):
    """One test, because each worker that had a part of it would build the image again."""
    tmp_path.chmod(0o777)
    run = [*podman, "run", "--rm", "--pull=never", f"--volume={tmp_path}:/work"]
    alone = [*run, "--network=none"]
    assert "Android Debug Bridge" in output(*alone, "--entrypoint=adb", "mlbench", "version")

    shutil.copy(PROJECT / ".github/smoke.yml", tmp_path / "mlbench.yml")
    output(*alone, "mlbench", "run")
    assert cases_of(tmp_path)["hello"]["status"] == "passed"
    assert (tmp_path / "mlbench-results/results.json").stat().st_uid == 1001

    # As someone whom the image does not know, and who is not root, so the agent is closed to them.
    stage = {
        "run": "cat /proc/$PPID/environ 2>&1 || true",
        "checks": [{"log": {"contains": "denied"}}],
    }
    write(tmp_path / "look.yml", json.dumps({"version": 1, "stages": {"look": stage}}))
    stranger = ["--user=4242:4242", "--env=HOME=/tmp", f"--env=GITHUB_TOKEN={TOKEN}"]
    output(*alone, *stranger, "mlbench", "run", "look.yml", "--out=look")

    # Debian's bare python3 has neither pip nor ensurepip.
    action = [f"--volume={PROJECT}:/action:ro", "--env=RUNNER_TOOL_CACHE=/tmp", "--entrypoint=sh"]
    said = output(*alone, *action, "mlbench", "/action/action/install.sh", code=3)
    assert "apt install python3-venv" in said.splitlines()[-1]

    stages = {name: {"device": name, "run": "true"} for name in ("phone", "board")}
    board = {
        "host": "127.0.0.1",
        "port": 2201,
        "user": "root",
        "key": "key",
        "known_hosts": "known",
    }
    devices = {
        "phone": {"kind": "adb", "serial": "127.0.0.1:6001"},
        "board": {"kind": "ssh"} | board,
    }
    write(tmp_path / "devices.yml", json.dumps({"version": 1, "stages": stages}))
    write(tmp_path / "lab.yml", json.dumps({"version": 1, "devices": devices}))
    command = [*run, "--network=host", "mlbench", "run", "devices.yml", "--lab=lab.yml"]
    script = f"""cd {shlex.quote(str(tmp_path))}
        install -o 1001 -m 600 "$LAB_SSH_KEY" key
        install -o 1001 -m 600 "$LAB_KNOWN_HOSTS" known
        {shlex.join(command)}"""
    output(PROJECT / "scripts/lab", "-n", 1, "sh", "-ec", script)
    assert [case["device"] for case in cases_of(tmp_path).values()] == ["phone", "board"]
