"""Files of the real torch.save, read with no PyTorch."""

import os
import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from mlbench import InputError, compare

from tests.runtimes.pytorch.environment import run_with_torch

FIXTURES = Path(__file__).with_name("fixtures")
BASE = np.arange(24, dtype="f4").reshape(2, 3, 4)
ROWS = BASE[0]
VIEWS = {
    "whole": BASE,
    "row": BASE[1, 2],
    "transposed": BASE.transpose(2, 0, 1),
    "stepped": BASE[:, 1:, ::2],
    "expanded": np.broadcast_to(BASE[0, 0], (3, 4)),
    "scalar": BASE[1, 1, 1],
    "empty": BASE[:0],
    "half": BASE[1].T.astype(ml_dtypes.bfloat16),
    "mask": BASE > 5,
}
STATE = {"head.weight": ROWS, "head.bias": ROWS[:, 0]}
CONTENTS = {
    "views.pt": VIEWS,
    "legacy.pt": VIEWS,
    "kinds.pt": {
        "float8": ROWS.astype(ml_dtypes.float8_e4m3fn),
        "uint16": ROWS.astype("u2"),
        "conjugate": (ROWS - 1j * ROWS).astype("c8"),
        **dict.fromkeys(("quantized", "by_channel", "numpy"), ROWS),
    },
    "checkpoint.pth": {f"model.{name}": one for name, one in STATE.items()}
    | {"outs.0": ROWS, "outs.1.0": BASE},
    "module.pt": STATE,
}


def assert_holds(path, expected):
    result = compare(path, expected, max_err=0)
    assert result.status == "passed", result.message
    assert [(one.name, one.dtype) for one in result.tensors] == [
        (name, values.dtype.name) for name, values in expected.items()
    ]


def archive(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return path


def members_of(name):
    with zipfile.ZipFile(FIXTURES / name) as file:
        return {member: file.read(member) for member in file.namelist()}


@pytest.mark.parametrize("name", CONTENTS)
def test_each_tensor_has_its_name_order_dtype_and_values(name):
    assert_holds(FIXTURES / name, CONTENTS[name])


@pytest.mark.heavy
def test_the_installed_pytorch_still_writes_what_the_fixtures_hold(tmp_path):
    run_with_torch(Path(__file__).with_name("make_fixtures.py"), tmp_path)
    for name, expected in CONTENTS.items():
        assert_holds(tmp_path / name, expected)


def test_a_lone_tensor_pairs_with_a_file_of_its_name_in_another_format(tmp_path):
    for side in ("a", "b"):
        (tmp_path / side).mkdir()
    (tmp_path / "a/out.pt").write_bytes((FIXTURES / "tensor.pt").read_bytes())
    np.save(tmp_path / "b/out.npy", BASE)
    assert compare(tmp_path / "a", tmp_path / "b").status == "passed"
    assert compare(FIXTURES / "tensor.pt", BASE + 1).status == "failed"


@pytest.mark.parametrize("name", ["views.pt", "legacy.pt"])
def test_the_suffix_of_hugging_face_weights_does_not_hide_the_format(tmp_path, name):
    (tmp_path / "pytorch_model.bin").write_bytes((FIXTURES / name).read_bytes())
    assert_holds(tmp_path / "pytorch_model.bin", VIEWS)


def test_an_archive_that_was_compressed_afterwards_reads_alike(tmp_path):
    assert_holds(archive(tmp_path / "x.pt", members_of("views.pt"), zipfile.ZIP_DEFLATED), VIEWS)


def test_a_file_from_a_big_endian_machine_reads_alike(tmp_path):
    members = members_of("tensor.pt")
    members |= {"tensor/byteorder": b"big", "tensor/data/0": BASE.astype(">f4").tobytes()}
    assert compare(archive(tmp_path / "x.pt", members), BASE, max_err=0).status == "passed"


def test_code_in_a_file_is_named_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = archive(tmp_path / "trap.pt", {"trap/data.pkl": pickle.dumps([Trap()], 2)})
    with pytest.raises(InputError, match=r"trap\.pt: its pickle calls posix\.mkdir"):
        compare(path, path)
    assert not (tmp_path / "ran").exists()


def nested(depth, width):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    ("value", "cause"),
    [({"epoch": 3}, "holds no tensor"), (nested(99, 1), "nests deeper"), (nested(9, 9), "more it")],
    ids=["numbers", "deep", "many"],
)
def test_a_file_with_no_tensor_or_past_a_limit_is_refused(tmp_path, monkeypatch, value, cause):
    monkeypatch.setattr("mlbench.runtimes.pytorch.pt_format.PT_ITEMS", 1000)
    path = archive(tmp_path / "x.pt", {"x/data.pkl": pickle.dumps(value, 2)})
    with pytest.raises(InputError, match=cause):
        compare(path, path)


def test_a_sparse_tensor_is_refused_with_what_to_do():
    with pytest.raises(InputError, match="to_dense"):
        compare(FIXTURES / "sparse.pt", ROWS)


def test_a_view_past_the_end_of_its_storage_is_refused(tmp_path):
    path = archive(tmp_path / "x.pt", members_of("tensor.pt") | {"tensor/data/0": bytes(92)})
    with pytest.raises(InputError, match="damaged"):
        compare(path, BASE)


@pytest.mark.parametrize("name", ["views.pt", "legacy.pt"])
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path, name):
    data = (FIXTURES / name).read_bytes()
    for length in range(0, len(data), 37):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(InputError, match=name):
            compare(tmp_path / name, VIEWS)
