"""Builds the Dockerfile with no registry, on a Debian that debootstrap makes from apt's mirror."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile

import pytest
from mlbench import __version__

from tests.github.standin import TOKEN
from tests.github.tools import installed
from tests.support import PROJECT, cases_of, require, write

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1500)]
# Docker's daemon has no network here, so the base holds what the Dockerfile installs.
PACKAGES = "adb,ca-certificates,git,openssh-client,python3,python3-venv"
PATH = "--change=ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin"
STRANGER = 4242  # a user whom the image does not know


def output(*command, code=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == code, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    require(shutil.which("debootstrap") and os.getuid() == 0, "debootstrap as root")
    folder = tmp_path_factory.mktemp("base")
    query = ["--format", "$(REPO_URI)", "Codename: bookworm", "Label: Debian"]
    mirrors = output("apt-get", "indextargets", *query).split()
    require(mirrors, "a Debian 12 mirror")
    root = folder / "debian"
    output(
        "debootstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", root, mirrors[0]
    )
    shutil.copytree(installed("wheels"), root / "wheels")
    write(root / "etc/pip.conf", "[global]\nno-index = true\nfind-links = /wheels\n")
    output("tar", "-C", root, "-cf", folder / "debian.tar", ".")
    return folder / "debian.tar"


@pytest.fixture
def podman(base):
    """The command, with a store of its own that holds the image."""
    tools = all(map(shutil.which, ["podman", "runc"]))
    require(tools, "podman with runc")
    with tempfile.TemporaryDirectory() as name:  # podman takes only a short path as its runroot
        folders = [f"--{each}={name}/{each}" for each in ("root", "runroot", "tmpdir")]
        podman = ["podman", *folders, "--runtime=runc", "--cgroup-manager=cgroupfs"]
        try:
            output(*podman, "import", PATH, base, "localhost/debian")
            options = ["--pull-never", "--network=host", "--build-arg=BASE=localhost/debian"]
            output(*podman, "build", *options, "--tag=mlbench", PROJECT)
            yield podman
        finally:
            subprocess.run([*podman, "rmi", "--all", "--force"], capture_output=True)
            subprocess.run(["umount", f"{name}/root/overlay"], capture_output=True)


def test_the_image_works_as_the_docs_say(podman, tmp_path):
    """One test, because each worker that had a part of it would build the image again."""
    tmp_path.chmod(0o777)
    # podman's own defaults can lie above the hard limits of a machine that is itself a container.
    limits = ["--ulimit=nofile=1024", "--ulimit=nproc=4096"]
    run = [*podman, "run", "--rm", "--pull=never", *limits, f"--volume={tmp_path}:/work"]
    runs_our_workflows_commands([*run, "--network=none"], tmp_path)
    hides_the_token_from_a_stage([*run, "--network=none"], tmp_path)
    can_be_a_jobs_container([*run, "--network=none"])
    for user in (1001, STRANGER):
        reaches_devices([*run, "--network=host"], tmp_path, user)


def test_docker_builds_and_runs_the_image(docker, base, tmp_path):
    docker("import", PATH, base, "localhost/debian")
    docker("build", "--network=none", "--build-arg=BASE=localhost/debian", "--tag=mlbench", PROJECT)
    tmp_path.chmod(0o777)
    run = ["docker", "run", "--rm", "--init", "--network=none", f"--volume={tmp_path}:/work"]
    runs_our_workflows_commands(run, tmp_path)
    hides_the_token_from_a_stage(run, tmp_path)
    can_be_a_jobs_container(run)


def as_user(user):
    """Docker gives a stranger no name, and so podman must not."""
    stranger = [f"--user={user}:{user}", "--env=HOME=/tmp", "--passwd=false"]
    return stranger if user == STRANGER else []


def runs_our_workflows_commands(run, work):
    assert "Android Debug Bridge" in output(*run, "--entrypoint=adb", "mlbench", "version")
    output(*run, f"--volume={PROJECT}/.github/smoke.yml:/work/mlbench.yml:ro", "mlbench", "run")
    assert cases_of(work)["hello"]["status"] == "passed"
    assert (work / "mlbench-results/results.json").stat().st_uid == 1001


def hides_the_token_from_a_stage(run, work):
    """The other tests run as root, to whom the agent's process is open."""
    look = {"run": "cat /proc/$PPID/environ || true", "checks": [{"log": {"contains": "denied"}}]}
    write(work / "look.yml", json.dumps({"version": 1, "stages": {"look": look}}))
    output(*run, f"--env=GITHUB_TOKEN={TOKEN}", "mlbench", "run", "look.yml", "--out=look")


def can_be_a_jobs_container(run):
    action = [f"--volume={PROJECT}:/action:ro", "--env=RUNNER_TOOL_CACHE=/tmp", "--entrypoint=sh"]
    script = "sh /action/action/install.sh && /tmp/mlbench/*/bin/python -I -m mlbench --version"
    assert __version__ in output(*run, *action, "mlbench", "-c", script).splitlines()[-1]


def reaches_devices(run, work, user):
    """The container's host is the test lab, with its adb server."""
    board = {"host": "127.0.0.1", "port": 2201, "user": "root"}
    devices = {
        "phone": {"kind": "adb", "serial": "127.0.0.1:6001"},
        "board": {"kind": "ssh", "key": "key", "known_hosts": "known"} | board,
    }
    stages = {name: {"device": name, "run": "true"} for name in devices}
    write(work / "devices.yml", json.dumps({"version": 1, "stages": stages}))
    write(work / "lab.yml", json.dumps({"version": 1, "devices": devices}))
    arguments = ["run", "devices.yml", "--lab=lab.yml", f"--out={user}"]
    script = f"""cd {shlex.quote(str(work))}
        install -o {user} -m 600 "$LAB_SSH_KEY" key
        install -o {user} -m 600 "$LAB_KNOWN_HOSTS" known
        {shlex.join([*run, *as_user(user), "mlbench", *arguments])}"""
    output(PROJECT / "scripts/lab", "-n", 1, "sh", "-ec", script)
    assert [case["device"] for case in cases_of(work, str(user)).values()] == ["phone", "board"]
