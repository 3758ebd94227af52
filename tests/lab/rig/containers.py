"""Real podman and Docker, each with a store of its own, and an image made from busybox."""

import contextlib
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from tests.lab.control import wait_until
from tests.support import require

IMAGE = "localhost/mlbench-test"
# In namespaces of its own, so that it touches neither the machine's network nor its /run.
# Its store is in that memory too, and goes with it.
DOCKERD = """
ip link set lo up; mount -t tmpfs run /run
echo '{"deprecated-key-path": "'"$1"'/key.json"}' >"$1/daemon.json"
exec dockerd --config-file "$1/daemon.json" --host "unix://$1/socket" --data-root /run/data \\
  --storage-driver overlay2 --bridge none --iptables=false --ip6tables=false --ip-masq=false \\
  --ip-forward=false 2>"$1/log"
"""


class Engine:
    def __init__(self, name):
        self.name = name

    def entry(self, **more):
        """A container's entry in a lab file."""
        return {"kind": "container", "engine": self.name, "image": IMAGE, "network": "none"} | more

    def __call__(self, *words):
        done = subprocess.run([self.name, *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr
        return done.stdout

    def containers(self):
        return self("ps", "--all", "--format={{.Names}}").split()

    def remove_all(self):
        if names := self.containers():
            self("rm", "--force", *["--time=0"] * (self.name == "podman"), *names)

    def import_busybox(self, folder):
        busybox = shutil.which("busybox")
        applets = subprocess.run([busybox, "--list"], capture_output=True, text=True).stdout.split()
        with tarfile.open(folder / "image.tar", "w", dereference=True) as tar:
            tar.add("/", "bin", recursive=False)  # or Docker makes one that only root can enter
            tar.add(busybox, "bin/busybox")
            for applet in set(applets) - {"busybox"}:
                link = tarfile.TarInfo(f"bin/{applet}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                tar.addfile(link)
        self("import", "--change=ENV FROM_IMAGE=yes", folder / "image.tar", IMAGE)


@pytest.fixture(params=["podman", pytest.param("docker", marks=pytest.mark.heavy)])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def podman(request, tmp_path_factory):
    tools = all(map(shutil.which, ["podman", "runc", "busybox"]))
    require(tools and os.getuid() == 0, "podman as root, with runc and busybox-static,")
    folder = tmp_path_factory.mktemp("podman")
    # In memory if we may: podman syncs often, and would wait for what other tests are writing.
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder], capture_output=True)
    request.addfinalizer(lambda: subprocess.run(["umount", "-l", folder], capture_output=True))  # noqa: PT021
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver="vfs"\ngraphroot="{folder}/store"\nrunroot="{folder}/run"\n'
    )
    # crun refuses a machine whose cgroups are in hybrid mode.
    (folder / "containers.conf").write_text(
        f'[engine]\nruntime="runc"\ntmp_dir="{folder}/tmp"\ncgroup_manager="cgroupfs"\n'
        'events_logger="none"\nlock_type="file"\n'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_STORAGE_CONF", str(folder / "storage.conf"))
        patch.setenv("CONTAINERS_CONF", str(folder / "containers.conf"))
        engine = Engine("podman")
        engine.import_busybox(folder)
        yield engine
        engine.remove_all()


def _unpacked_docker():
    """Debian's packages, not installed, so that no service starts."""
    folder = user_cache_path("mlbench-tests") / "docker"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as debs:
            packages = ["docker.io", "containerd", "runc", "tini"]
            subprocess.run(["apt-get", "-qq", "download", *packages], cwd=debs, check=True)
            for package in Path(debs).glob("*.deb"):
                subprocess.run(["dpkg", "-x", package, f"{debs}/all"], check=True)
            with contextlib.suppress(OSError):  # another worker was quicker
                os.rename(f"{debs}/all", folder)
    return folder


@pytest.fixture(scope="session")
def docker():
    tools = all(map(shutil.which, ["apt-get", "busybox", "unshare"]))
    require(tools and os.getuid() == 0, "Debian as root, to run Docker,")
    programs = _unpacked_docker()
    namespaces = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{programs}/usr/sbin:{programs}/usr/bin", prepend=":")
        patch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
        with subprocess.Popen([*namespaces, "sh", "-ec", DOCKERD, "sh", folder]) as daemon:
            try:
                wait_until(Path(folder, "socket").exists, "dockerd listens")
                engine = Engine("docker")
                engine.import_busybox(Path(folder))
                yield engine
                engine.remove_all()
            finally:
                daemon.kill()
