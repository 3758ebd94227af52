"""Real podman with a store of its own, and an image made from busybox."""

import os
import shutil
import subprocess
import tarfile

import pytest

from tests.support import require

IMAGE = "localhost/mlbench-test"


class Podman:
    def entry(self, **more):
        """A container's entry in a lab file."""
        return {"kind": "container", "engine": "podman", "image": IMAGE, "network": "none"} | more

    def __call__(self, *words):
        done = subprocess.run(["podman", *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def containers(self):
        return self("ps", "--all", "--format={{.Names}}").split()


def _pack_busybox(archive):
    busybox = shutil.which("busybox")
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True).stdout.split()
    with tarfile.open(archive, "w", dereference=True) as tar:
        tar.add(busybox, "bin/busybox")
        for applet in set(applets) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)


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
        engine = Podman()
        _pack_busybox(folder / "image.tar")
        engine("import", "--change=ENV=FROM_IMAGE=yes", folder / "image.tar", IMAGE)
        yield engine
        engine("rm", "--all", "--force", "--time=0")
