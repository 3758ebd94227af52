"""Builds the Dockerfile with no registry, on a Debian that debootstrap makes from apt's mirror."""

import json
import os
import shutil
import subprocess

import pytest

from tests.github.tools import installed
from tests.support import PROJECT, require, write


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def make_base(root):
    query = ["--format", "$(REPO_URI)", "Codename: bookworm", "Label: Debian"]
    mirrors = output("apt-get", "indextargets", *query).split()
    require(mirrors, "a Debian 12 mirror")
    output("debootstrap", "--variant=minbase", "bookworm", root, mirrors[0])
    shutil.copytree(installed("wheels"), root / "wheels")
    write(root / "etc/pip.conf", "[global]\nno-index = true\nfind-links = /wheels\n")


@pytest.mark.heavy
@pytest.mark.timeout(1200)
def test_the_image_runs_a_manifest_as_a_plain_user_and_has_adb(tmp_path):
    tools = all(map(shutil.which, ["podman", "runc", "debootstrap"]))
    require(tools and os.getuid() == 0, "podman as root, with runc and debootstrap,")
    folders = [f"--{name}={tmp_path / name}" for name in ("root", "tmpdir")]
    podman = ["podman", *folders, f"--runroot=/run/mlbench-image-{os.getpid()}", "--runtime=runc"]
    make_base(tmp_path / "debian")
    output("tar", "-C", tmp_path / "debian", "-cf", tmp_path / "debian.tar", ".")
    work = tmp_path / "work"
    write(work / "mlbench.yml", (PROJECT / ".github/smoke.yml").read_text())
    os.chown(work, 1001, 1001)
    run = [*podman, "run", "--rm", "--pull=never", "--network=none", f"--volume={work}:/work"]
    try:
        path = "--change=ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin"
        output(*podman, "import", path, tmp_path / "debian.tar", "localhost/debian")
        options = ["--pull-never", "--network=host", "--build-arg=BASE=localhost/debian"]
        output(*podman, "build", *options, "--tag=localhost/mlbench", PROJECT)
        output(*run, "localhost/mlbench", "run")
        assert "Android Debug Bridge" in output(*run, "--entrypoint=adb", "mlbench", "version")
    finally:
        subprocess.run([*podman, "rmi", "--all", "--force"], capture_output=True)
        shutil.rmtree(f"/run/mlbench-image-{os.getpid()}", ignore_errors=True)
    results = work / "mlbench-results/results.json"
    assert (json.loads(results.read_text())["status"], results.stat().st_uid) == ("passed", 1001)
