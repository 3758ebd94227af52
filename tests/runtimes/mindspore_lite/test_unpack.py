import io
import tarfile

import pytest
from mlbench.base.errors import InputError
from mlbench.runtimes.mindspore_lite import limits
from mlbench.runtimes.mindspore_lite.release import find_archive
from mlbench.runtimes.mindspore_lite.unpack import unpack

from tests.support import write

PROGRAM = {"top/tools/benchmark_train/benchmark_train": b"program"}


def archive_of(tmp_path, members, version="1.2.0"):
    """Bytes make a file, and text a link."""
    path = tmp_path / f"mindspore-lite-{version}-linux-x64.tar.gz"
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size, info.mode = len(content), 0o4777
            tar.addfile(info, io.BytesIO(content))
    (tmp_path / "out").mkdir()
    return path


def unpacked(tmp_path, members, part="runtime", version="1.2.0"):
    unpack(archive_of(tmp_path, members, version), [part], tmp_path / "out")
    return {path.name: path.read_bytes() for path in (tmp_path / "out" / part).iterdir()}


def test_the_runtime_gets_its_libraries_with_links_made_copies(tmp_path):
    members = {
        "top/inference/third_party/jpeg/lib/libjpeg.so": "libjpeg.so.62",
        "top/inference/third_party/jpeg/lib/libjpeg.so.62": "libjpeg.so.62.3",
        "top/inference/third_party/jpeg/lib/libjpeg.so.62.3": b"jpeg",
        "top/train/lib/libmindspore-lite.so": b"train",
        "top/inference/lib/libmindspore-lite.so": b"inference",
        "top/inference/lib/libmindspore-lite.a": b"",
        "top/tools/converter/lib/libglog.so.0": b"",
    }
    assert unpacked(tmp_path, PROGRAM | members) == {
        "benchmark_train": b"program",
        "libmindspore-lite.so": b"train",
        **dict.fromkeys(("libjpeg.so", "libjpeg.so.62", "libjpeg.so.62.3"), b"jpeg"),
    }
    assert (tmp_path / "out/runtime/benchmark_train").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (PROGRAM | {"../libx.so": b""}, "lies outside it"),
        (PROGRAM | {"/libx.so": b""}, "lies outside it"),
        (PROGRAM | {"top/lib/libx.so": "../../../private"}, "not one of its libraries"),
        (PROGRAM | {"top/lib/libx.so": "libx.so"}, "not one of its libraries"),
        ({"top/lib/libx.so": b""}, "holds no benchmark_train"),
    ],
)
def test_an_archive_that_is_unsafe_or_of_another_kind_is_refused(tmp_path, members, message):
    with pytest.raises(InputError, match=message):
        unpacked(tmp_path, members)
    assert not (tmp_path / "libx.so").exists()


def test_a_link_to_a_folder_leads_no_file_outside(tmp_path):
    (tmp_path / "outside").mkdir()
    members = {"top/lib": str(tmp_path / "outside"), "top/lib/libx.so": b"x"}
    assert unpacked(tmp_path, PROGRAM | members)["libx.so"] == b"x"
    assert not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize("kept", [0, 60, -4])
def test_an_archive_that_is_cut_short_is_refused(tmp_path, kept):
    archive = archive_of(tmp_path, PROGRAM)
    archive.write_bytes(archive.read_bytes()[:kept])
    with pytest.raises(InputError, match="not a whole"):
        unpack(archive, ["runtime"], tmp_path / "out")


@pytest.mark.parametrize("limit", ["RELEASE_BYTES", "RELEASE_ENTRIES"])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="more than the limit"):
        unpacked(tmp_path, PROGRAM | {"top/notes": b""})


@pytest.mark.parametrize(
    ("version", "converter", "flag"),
    [
        ("1.3.0", b"", b"--quantType"),
        ("1.5.0", b"quantWeightSize", b"--quantType"),
        ("1.5.0", b"", b"--configFile"),
        ("1.10.1", b"quantWeightSize", b"--configFile"),
    ],
)
def test_weight_quantization_is_asked_for_as_the_release_wants(tmp_path, version, converter, flag):
    members = {"top/tools/converter/converter/converter_lite": converter}
    assert unpacked(tmp_path, members, "converter", version)["weight_quant.flags"].startswith(flag)


@pytest.mark.parametrize(
    ("converter", "flag"),
    [
        (b"\0NoFusion\0", b"--NoFusion=true\n"),
        (b"\0_ZN9mindspore9Converter11SetNoFusionEb\0NoFusion\0", b"--NoFusion=true\n"),
        (b"\0_ZN9mindspore9Converter11SetNoFusionEb\0optimize\0", b"--optimize=none\n"),
    ],
)
def test_fusion_is_turned_off_as_the_converter_wants(tmp_path, converter, flag):
    members = {"top/tools/converter/converter/converter_lite": converter}
    assert unpacked(tmp_path, members, "converter", "2.0.0")["no_fusion.flags"] == flag


def test_the_training_archive_is_found_among_others_and_two_are_refused(tmp_path):
    folder = tmp_path / "release/android_aarch64"
    write(folder / "mindspore-lite-1.2.0-inference-android-aarch64.tar.gz", "")
    for name in ("npu/mindspore-lite-1.6.0", "mindspore-lite-1.3.0", "mindspore-lite-1.2.0-train"):
        path = write(folder / f"{name}-android-aarch64.tar.gz", "")
        assert tmp_path / find_archive(tmp_path, "release", "arm64") == path
    write(folder / "mindspore-lite-1.2.1-train-android-aarch64.tar.gz", "")
    with pytest.raises(InputError, match="several releases"):
        find_archive(tmp_path, "release", "arm64")
