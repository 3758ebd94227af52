import io
import tarfile
import threading

import pytest
from mlbench.devices.posix.transfer.bundles import Bundle, SingleFile, packages_of
from mlbench.devices.protocol import Push
from mlbench.devices.pushes import expand


@pytest.mark.parametrize("length", [1, 97, 98, 99, 100, 255])
def test_a_bundle_is_a_tar_of_the_size_it_says(tmp_path, length):
    name = "n" * length
    (tmp_path / name).write_bytes(b"x" * 513)
    (tmp_path / name).chmod(0o640)
    (tmp_path / "link").symlink_to(name)
    [bundle] = packages_of(expand([Push(tmp_path, "d")]))
    archive = b"".join(bundle.blocks(threading.Event()))
    assert len(archive) == bundle.size
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert tar.getnames() == ["d", "d/link", f"d/{name}"]
        assert tar.getmember("d/link").linkname == name
        assert tar.getmember(f"d/{name}").mode == 0o640
        assert tar.extractfile(f"d/{name}").read() == b"x" * 513


def test_many_small_files_travel_together_and_a_large_one_alone(tmp_path):
    for number in range(50):
        (tmp_path / str(number)).write_bytes(bytes(100 if number else 2_000_000))
    for pushes in ([Push(tmp_path, "d")], [Push(file, file.name) for file in tmp_path.iterdir()]):
        packages = packages_of(expand(pushes))
        assert [(type(p), p.payload) for p in packages] == [(Bundle, 4900), (SingleFile, 2_000_000)]
