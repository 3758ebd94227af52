import shutil

import numpy as np
import pytest
from mlbench import CheckContext, compare
from mlbench.base.output import Output
from mlbench.checks.tensors import TensorsCheck
from mlbench.results.folder import CASES, NEEDS
from mlbench.tensors import golden

from tests.support import cases_of, mlbench, write
from tests.tensors.writers import megengine_folder, npy_folder

ONE, TWO = np.float32([1, 2]), np.float32([3, 4])


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def check(work, update=False, same_run=False, **keys):
    if not same_run:
        golden._settled.clear()
    log = Output(work / "log", 0, 0)
    context = CheckContext(work.parent, work, [], log, log, log, update_expected=update)
    return TensorsCheck(**{"expected": "golden", "actual": "out"} | keys).run(context)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_missing_or_unreadable_output_fails_by_name_and_the_rest_are_compared(tmp_path, work):
    npy_folder(tmp_path / "golden", {"a": ONE, "b": ONE, "c": ONE})
    assert check(work).message == "the command did not write out."
    npy_folder(work / "out", {"a": ONE, "b": ONE})
    assert (check(work).status, check(work).message[-5:]) == ("failed", "c.npy")
    (work / "out/c.bin").write_bytes(b"123")
    assert check(work).message.startswith("cannot read c.bin: it holds 3 bytes")
    (work / "out/a.npy").write_bytes(b"")
    result = check(work, only_common=True)
    assert result.message.startswith("cannot read a.npy: the file is empty.")
    assert [one.status for one in result.comparison.tensors] == ["failed", "passed", "failed"]


def test_labels_lie_beside_the_manifest_and_count_among_its_files(tmp_path, work):
    npy_folder(tmp_path, {"golden/y": ONE, "work/out/y": ONE[::-1], "labels": [1]})
    rule = {"labels": "labels.npy", "min_accuracy": "50%"}
    for keys in (rule, {"per_tensor": {"y": rule}}):
        assert "accuracy 0% is under the limit of 50%" in check(work, **keys).details
        assert "labels.npy" in TensorsCheck(expected="e", actual="a", **keys).host_paths().values()


def test_an_output_that_links_to_the_golden_files_fails(tmp_path, work):
    (work / "out").symlink_to(npy_folder(tmp_path / "golden", {"a": ONE}))
    assert "leads out of the work folder" in check(work).message


def test_an_update_lists_what_changed_and_leaves_what_passes(tmp_path, work):
    folder = npy_folder(tmp_path / "golden", {"same": ONE, "differs": ONE, "gone": ONE})
    (folder / "README.md").write_text("Ours.")
    npy_folder(work / "out", {"same": ONE + 1e-5, "differs": TWO, "sub/new": TWO})
    result = check(work, update=True)
    assert (result.status, result.message) == ("passed", "updated 3 files of golden")
    assert result.details == ["changed differs.npy", "added sub/new.npy", "removed gone.npy"]
    assert (np.load(folder / "same.npy") == ONE).all()
    assert sorted(path.name for path in folder.iterdir()) == [
        "README.md",
        "differs.npy",
        "same.npy",
        "sub",
    ]
    assert check(work, update=True, strict=True).comparison.status == "passed"


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ({}, "no values"),
        ({"a": np.float32([])}, "no values"),
        ({"a": TWO, "b": np.float32([np.nan])}, "NaN"),
        ({"a": TWO, "b": np.array(["text"])}, "cannot read b.npy"),
    ],
)
def test_an_empty_or_broken_output_never_becomes_golden(tmp_path, work, output, reason):
    npy_folder(work / "out", output)
    assert check(work, update=True).status == "failed"
    assert [path.name for path in tmp_path.iterdir()] == ["work"]
    before = contents(npy_folder(tmp_path / "golden", {"a": ONE}))
    result = check(work, update=True)
    assert (result.status, reason in result.details[-1]) == ("failed", True)
    assert contents(tmp_path / "golden") == before


def test_a_golden_npy_keeps_its_format_and_layout(tmp_path, work):
    values = np.arange(6, dtype="float32").reshape(2, 3)
    np.save(tmp_path / "y.npy", values)
    np.ascontiguousarray(2 * values.T, "uint8").tofile(work / "y.bin")
    keys = {"expected_layout": "HW", "actual_layout": "WH", "actual_dtype": "uint8", "scale": 2}
    assert check(work, update=True, expected="y.npy", actual="y.bin", **keys).status == "passed"
    assert (np.load(tmp_path / "y.npy") == 4 * values).all()


def test_a_new_golden_file_is_written_in_the_expected_layout(tmp_path, work):
    values = np.arange(6, dtype="float32").reshape(2, 3)
    npy_folder(work / "out", {"y": values.T})
    assert check(work, update=True, expected_layout="HW", actual_layout="WH").status == "passed"
    assert (np.load(tmp_path / "golden/y.npy") == values).all()


def test_an_update_keeps_the_names_that_pairs_gives(tmp_path, work):
    npy_folder(tmp_path / "golden", {"logits": ONE})
    npy_folder(work / "out", {"output_0": TWO})
    pairs = {"logits": "output_0"}
    assert check(work, update=True, pairs=pairs).details == ["changed logits.npy"]
    assert check(work, pairs=pairs).status == "passed"
    np.savez(tmp_path / "golden.npz", logits=ONE)
    np.savez(work / "out.npz", output_0=TWO)
    result = check(work, update=True, pairs=pairs, expected="golden.npz", actual="out.npz")
    assert (result.status, "`pairs` renames" in result.details[-1]) == ("failed", True)


def test_an_archive_is_replaced_whole(tmp_path, work):
    np.savez(tmp_path / "golden.npz", a=ONE, b=ONE)
    np.savez(work / "out.npz", a=ONE, b=TWO)
    keys = {"expected": "golden.npz", "actual": "out.npz"}
    assert check(work, update=True, **keys).details == ["changed golden.npz"]
    assert compare(tmp_path / "golden.npz", {"a": ONE, "b": TWO}).status == "passed"


def test_an_update_follows_ids_that_changed(tmp_path, work):
    megengine_folder(tmp_path / "golden", {1: ("x", [], ONE), 2: ("y", [1], ONE)})
    megengine_folder(work / "out", {2: ("x", [], ONE), 3: ("y", [2], TWO)})
    assert check(work, update=True).status == "passed"
    assert check(work, strict=True, pair_by="file").status == "passed"


def test_an_update_never_writes_through_a_link(tmp_path, work):
    elsewhere = npy_folder(tmp_path / "elsewhere", {"a": ONE})
    (npy_folder(tmp_path / "golden", {"b": ONE}) / "sub").symlink_to(elsewhere)
    npy_folder(work / "out", {"sub/a": TWO, "b": TWO})
    assert check(work, update=True, ignore="sub").status == "failed"
    assert (np.load(elsewhere / "a.npy") == ONE).all()


def test_cases_may_share_a_folder_of_which_each_owns_a_part(tmp_path, work):
    npy_folder(work / "out", {"a": ONE})
    assert check(work, update=True, only="a").details == ["added a.npy"]
    shutil.rmtree(work / "out")
    npy_folder(work / "out", {"b": TWO})
    assert check(work, update=True, same_run=True, only="b").details == ["added b.npy"]
    assert compare(tmp_path / "golden", {"a": ONE, "b": TWO}).compared == 2


def test_cases_that_share_golden_files_must_agree_in_a_run_that_updates(tmp_path):
    write(
        tmp_path / "mlbench.yml",
        """
        version: 1
        stages:
          agree:
            matrix: {value: [1.5, 1.50001, 1.50002]}
            run: echo ${{ matrix.value }} > y.txt
            checks: [{tensors: {expected: golden/agree.txt, actual: y.txt}}]
          differ:
            matrix: {value: [1.5, 2.5]}
            run: echo ${{ matrix.value }} > y.txt
            pull: y.txt
            checks: [{tensors: {expected: golden/differ.txt, actual: y.txt}}]
          reference:
            run: echo 1.5 > y.txt
            pull: y.txt
          against-reference:
            needs: reference
            run: echo 2.5 > y.txt
            checks: [{tensors: {expected: "${{ needs.reference.dir }}/y.txt", actual: y.txt}}]
        """,
    )
    assert mlbench("run", "--update-expected", cwd=tmp_path).returncode == 1
    updating = {name: case["status"] for name, case in cases_of(tmp_path).items()}
    red = sorted(name.split("[")[0] for name, status in updating.items() if status != "passed")
    assert red == ["against-reference", "differ"]
    mlbench("run", cwd=tmp_path)
    assert {name: case["status"] for name, case in cases_of(tmp_path).items()} == updating


def test_a_pattern_keeps_the_outer_limit_that_it_does_not_name(tmp_path, work):
    npy_folder(tmp_path, {"golden/y": ONE, "work/out/y": ONE + 1e-4})
    assert check(work, max_err=1e-6, per_tensor={"y": {"allow_nan": True}}).status == "failed"


def test_the_pairs_and_each_patterns_labels_count_among_the_checks_files():
    rules = {name: {"labels": f"{name}.npy", "min_accuracy": "50%"} for name in "xy"}
    paths = TensorsCheck(expected="e", actual="a", pairs="p.json", per_tensor=rules).host_paths()
    assert sorted(paths.values()) == ["e", "p.json", "x.npy", "y.npy"]


@pytest.mark.parametrize("folder", [CASES, NEEDS])
def test_an_update_does_not_overwrite_what_another_stage_computed(tmp_path, work, folder):
    reference = npy_folder(tmp_path / "results" / folder / "reference", {"y": ONE})
    npy_folder(work / "out", {"y": TWO})
    log = Output(work / "log", 0, 0)
    context = CheckContext(
        tmp_path, work, [], log, log, log, update_expected=True, out=tmp_path / "results"
    )
    assert TensorsCheck(expected=str(reference), actual="out").run(context).status == "failed"
    assert (np.load(reference / "y.npy") == ONE).all()
