import io
import os
import pickle
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from mlbench import InputError, compare

from tests.support import MLBENCH, require
from tests.tensors.fuzz import exercise, seeds
from tests.tensors.writers import WRITERS, megengine_bytes, npy_bytes, npy_folder, written

VALUES = np.arange(24, dtype="float32").reshape(2, 3, 4)


def archive(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return stream.getvalue()


def claiming_to_unpack_to(size, data):
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


def safetensors_bytes(header, data=b""):
    return struct.pack("<Q", len(header)) + header.encode() + data


ONE = npy_bytes("<f4", (1,), bytes(4))
ENTRY = '"%s":{"dtype":"F32","shape":[%d],"data_offsets":[0,4]}'
BAD = {
    "huge.npy": (npy_bytes("<f4", (1 << 40, 1 << 20), bytes(4)), "cut short, or its shape"),
    "negative.npy": (npy_bytes("<f4", (-1,), bytes(4)), "negative"),
    "two-arrays.npy": (ONE + ONE, "left over"),
    "objects.npy": (npy_bytes("|O", (1,), pickle.dumps([1])), "pickled"),
    "strings.npy": (npy_bytes("<U1", (1,), bytes(4)), "cannot be compared"),
    "long-header.npy": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "header claims"),
    "pickle.npy": (pickle.dumps(VALUES), "pickle"),
    "old.pkl": (pickle.dumps(VALUES, 0), "pickle"),
    "pickle.bin": (pickle.dumps(VALUES), "pickle"),
    "torch.bin": (archive({"archive/data.pkl": pickle.dumps(1)}), "pickles"),
    "bomb.npz": (claiming_to_unpack_to(3 << 30, archive({"a.npy": ONE})), "zip bomb"),
    "modest.npz": (claiming_to_unpack_to(len(ONE), archive({"a.npy": ONE + bytes(9**7)})), "dama"),
    "bzip2.npz": (archive({"a.npy": ONE}, zipfile.ZIP_BZIP2), "other than by deflate"),
    "twice.npz": (archive({"a.npy": ONE, "a": ONE}), "same name"),
    "huge-dump": (megengine_bytes(0, [2**32 - 1] * 7, bytes(4)), "cut short, or its shape"),
    "unknown-dtype": (megengine_bytes(77, [1], bytes(4)), "dtype code 77"),
    "huge.safetensors": (safetensors_bytes(f"{{{ENTRY % ('a', 2**60)}}}", bytes(4)), "its shape"),
    "overlap.safetensors": (
        safetensors_bytes(f"{{{ENTRY % ('a', 1)},{ENTRY % ('b', 1)}}}", bytes(4)),
        "overlap",
    ),
    "deep.safetensors": (safetensors_bytes('{"a":' + "[" * 10**5), "not valid JSON"),
    "huge.pb": (b"\x08\xff\xff\xff\xff\xff\x7f\x10\x07\x3a\x01\x01", "cut short, or its shape"),
    "word.txt": (b"1 2\n3 four\n", 'line 2: "four" is not a number'),
    "long.txt": (b"1" * 10**6, "not a number"),
    "pointer.npy": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_by_name_and_cause(tmp_path, name):
    data, cause = BAD[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause) as caught:
        compare(tmp_path / name, tmp_path / name)
    assert name in str(caught.value)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "x.txt"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    path = written(tmp_path, name, VALUES)
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        try:
            assert compare(VALUES, path).status == "failed" or name == "typed-data.pb"
        except InputError as error:
            assert name in str(error)  # noqa: PT017


def test_a_flipped_bit_in_packed_data_is_noticed(tmp_path):
    values = np.random.default_rng(0).integers(256, size=50_000, dtype="uint8")
    path = written(tmp_path, "deflated.npz", values)
    data = bytearray(path.read_bytes())
    data[30_000] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        compare(path, path)


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "trap.npz", x=np.array([Trap()]))
    with pytest.raises(InputError, match="pickled"):
        compare(tmp_path / "trap.npz", tmp_path / "trap.npz")
    assert not (tmp_path / "ran").exists()


def test_a_real_zip_bomb_and_a_huge_shape_are_refused_under_a_memory_cap(tmp_path):
    require(sys.platform == "linux", "a limit on address space")
    with (
        zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
        file.open("a.npy", "w") as member,
    ):
        member.write(npy_bytes("|u1", (520 << 20,)))
        for _ in range(520):
            member.write(bytes(1 << 20))
    (tmp_path / "huge.npy").write_bytes(BAD["huge.npy"][0])
    for name, cause in (("bomb.npz", "zip bomb"), ("huge.npy", "cut short")):
        capped = ["sh", "-c", 'ulimit -v 400000; exec "$@"', "sh", *MLBENCH, "compare", name, name]
        done = subprocess.run(capped, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_members_name_is_never_a_path(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.npz").write_bytes(archive({"../escaped.npy": ONE, "/a/b:0.npy": ONE}))
    found = compare(tmp_path / "in/x.npz", {"../escaped": [0.0], "/a/b:0": [0.0]})
    assert (found.status, found.compared) == ("passed", 2)
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "x.npz"]


def test_a_link_is_followed_only_inside_its_folder(tmp_path):
    expected = npy_folder(tmp_path / "expected", {"a": VALUES, "b": VALUES})
    actual = npy_folder(tmp_path / "actual", {"a": VALUES})
    (actual / "loop").symlink_to(actual)
    (actual / "b.npy").symlink_to("a.npy")
    assert compare(expected, actual).status == "passed"
    (actual / "b.npy").unlink()
    (actual / "b.npy").symlink_to(expected / "b.npy")
    with pytest.raises(InputError, match=r"b\.npy: a link"):
        compare(expected, actual)


def test_a_pipe_does_not_hang_the_comparison(tmp_path):
    os.mkfifo(tmp_path / "pipe.npy")
    with pytest.raises(InputError, match="not a regular file"):
        compare(VALUES, tmp_path / "pipe.npy")


def test_damaged_files_raise_nothing_but_input_errors(tmp_path):
    random = np.random.default_rng(0)
    statuses = set()
    for seed in seeds(tmp_path):
        for _ in range(60):
            data = bytearray(seed)
            for at in random.integers(1, len(data), 2):
                data[at] = random.integers(256)
            statuses.add(exercise(bytes(data), tmp_path))
    assert statuses == {"passed", "failed", "refused"}
