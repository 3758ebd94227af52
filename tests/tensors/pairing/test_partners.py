import json
import os

import numpy as np
import onnx
import pytest
from mlbench import InputError, compare

from tests.support import shared_data
from tests.tensors.writers import megengine_folder, npy_folder

ONE, TWO = np.float32([1, 2]), np.float32([3, 4])


def statuses(comparison):
    return {tensor.name: tensor.status for tensor in comparison.tensors}


def test_every_real_megengine_case_gets_its_verdict():
    folder = shared_data("megengine")
    for case in json.loads((folder / "expected.json").read_text()):
        found = compare(folder / case["expected"], folder / case["actual"])
        assert found.status == f"{case['verdict']}ed", case
        files = {
            status: sorted(tensor.file for tensor in found.tensors if tensor.status == status)
            for status in ("failed", "missing", "extra")
        }
        first = found.tensors[0]
        facts = {
            "compared": found.compared,
            "failing": files["failed"],
            "missing_from_actual": files["missing"],
            "only_in_actual": files["extra"],
            "pairs": {
                tensor.file: tensor.actual_file or tensor.file
                for tensor in found.tensors
                if tensor.status in ("passed", "failed")
            },
            "first_weight": found.first_divergence,
            "bad_elements": first.bad_elements,
            "first_bad_index": first.first_bad_index,
        }
        assert {key: facts[key] for key in case if key in facts} == {
            key: case[key] for key in case if key in facts
        }
        if "first_weight" in case:
            assert sum(tensor.downstream for tensor in found.tensors) == len(case["failing"]) - 1
        if first.dtype.startswith("float") and "max_finite_err" in case:
            assert first.max_error == pytest.approx(case["max_finite_err"], rel=1e-4)


def test_a_missing_tensor_fails_and_the_rest_are_still_compared():
    found = compare({"a": ONE, "b": ONE}, {"b": ONE, "c": ONE})
    assert statuses(found) == {"a": "missing", "b": "passed", "c": "extra"}
    assert (found.status, found.first_divergence) == ("failed", None)
    assert (found.compared, found.missing, found.extra) == (1, 1, 1)
    assert compare({"a": ONE, "b": ONE}, {"b": ONE}, only_common=True).status == "passed"


def test_an_extra_tensor_fails_only_under_strict():
    sides = ({"a": ONE}, {"a": ONE, "b": ONE})
    assert compare(*sides).status == "passed"
    assert compare(*sides, strict=True).status == "failed"
    assert compare(*sides, strict=True, ignore="b").status == "passed"


def test_a_comparison_of_nothing_fails(tmp_path):
    for found in (
        compare(tmp_path, tmp_path),
        compare({}, {"a": ONE}),
        compare({"a": ONE}, {"b": ONE}, only_common=True),
        compare({"a": ONE}, {"a": ONE}, only="b"),
    ):
        assert (found.status, found.message[:18]) == ("failed", "nothing to compare")


def test_files_pair_across_formats_in_natural_order(tmp_path):
    expected = npy_folder(tmp_path / "a", {"layer10": ONE, "layer2": ONE, "sub/layer1": ONE})
    actual = npy_folder(tmp_path / "b", {"sub/layer1": ONE})
    TWO.tofile(actual / "layer10.bin")
    np.savetxt(actual / "layer2.txt", TWO)
    found = compare(expected, actual)
    assert found.first_divergence == "layer2.npy"
    assert [tensor.downstream for tensor in found.tensors] == [False, True, False]


def test_names_with_slashes_and_colons_survive_in_archives_and_folders(tmp_path):
    np.savez(tmp_path / "a.npz", **{"/conv/out:0": ONE})
    folder = npy_folder(tmp_path / "b", {"%2Fconv%2Fout%3A0": ONE})
    assert statuses(compare(tmp_path / "a.npz", folder)) == {"/conv/out:0": "passed"}
    assert statuses(compare(folder, {"/conv/out:0": TWO})) == {"/conv/out:0": "failed"}


def test_chosen_partners_come_first_and_are_never_replaced():
    sides = ({"a": ONE, "b": TWO}, {"a": TWO, "b": ONE})
    assert compare(*sides, pairs={"a": "b", "b": "a"}).status == "passed"
    assert statuses(compare({"a": ONE}, {"a": ONE}, pairs={"a": "z"}, strict=True)) != {
        "a": "passed"
    }
    with pytest.raises(InputError, match='names "c"'):
        compare(*sides, pairs={"c": "a"})


def test_dumps_pair_by_name_when_ids_differ(tmp_path):
    expected = megengine_folder(tmp_path / "a", {1: ("x", [], ONE), 2: ("y", [1], TWO)})
    actual = megengine_folder(tmp_path / "b", {2: ("x", [], ONE), 3: ("y", [2], TWO)})
    assert statuses(compare(expected, actual)) == {"x": "passed", "y": "passed"}
    assert compare(expected, actual, pair_by="file").status == "failed"


def test_a_fused_dump_gives_each_tensors_fate_by_file(tmp_path):
    first = {1: ("w", [], ONE), 2: ("conv", [1], ONE), 3: ("relu", [2], ONE)}
    fused = {5: ("w", [], [1, 2.5]), 6: ("relu", [5], TWO), 7: ("cast", [6], ONE)}
    found = compare(
        megengine_folder(tmp_path / "a", first), megengine_folder(tmp_path / "b", fused)
    )
    assert [(one.file, one.actual_file, one.status, one.downstream) for one in found.tensors] == [
        ("000001", "000005", "failed", False),
        ("000002", "", "missing", False),
        ("000003", "000006", "failed", True),
        ("000007", "", "extra", False),
    ]
    weight = found.tensors[0]
    assert (found.first_divergence, found.compared) == ("000001", 2)
    assert (weight.bad_elements, weight.first_bad_index, weight.max_error) == (1, [1], 0.2)


def test_a_name_does_not_pair_across_data_sets(tmp_path):
    for path in ("a/test_data_set_0", "b/test_data_set_1"):
        (tmp_path / path).mkdir(parents=True)
        onnx.save_tensor(
            onnx.numpy_helper.from_array(ONE, "y"), str(tmp_path / path / "output_0.pb")
        )
    assert compare(tmp_path / "a", tmp_path / "b").missing == 1


def test_a_weight_counts_from_where_it_is_used_and_branches_are_kept_apart(tmp_path):
    def net(folder, late_weight, conv):
        variables = {
            1: ("late_weight", [], late_weight),
            2: ("data", [], ONE),
            10: ("conv", [2], conv),
            11: ("relu", [10], ONE),
            16: ("head", [11, 1], conv),
        }
        return megengine_folder(tmp_path / folder, variables)

    found = compare(net("a", ONE, ONE), net("b", TWO, TWO))
    assert found.message.startswith("first divergence at conv (Elemwise), whose inputs match")
    failing = {one.name: one.downstream for one in found.tensors if one.status == "failed"}
    assert failing == {"conv": False, "late_weight": False, "head": True}


def test_the_actual_sides_graph_serves_where_the_expected_side_has_none(tmp_path):
    actual = megengine_folder(tmp_path / "out", {1: ("z", [], ONE), 2: ("a", [1], ONE)})
    assert compare({"a": TWO, "z": TWO}, actual).first_divergence_name == "z"


@pytest.mark.parametrize("name", ["license_plate", ".conv.out"])
def test_a_tensor_is_not_taken_for_a_document_by_its_name(tmp_path, name):
    expected = npy_folder(tmp_path, {"x": ONE, name: ONE})
    assert compare(expected, {"x": ONE, name: TWO}).first_divergence_name == name


def test_stop_on_error_says_what_it_left():
    found = compare(dict.fromkeys("abc", ONE), {"a": ONE, "b": TWO, "c": TWO}, stop_on_error=True)
    assert statuses(found) == {"a": "passed", "b": "failed"}
    assert "1 not reached" in found.details[-1]


def test_documents_are_passed_over_but_a_damaged_expected_file_is_not(tmp_path):
    expected, actual = (npy_folder(tmp_path / side, {"x": ONE}) for side in "ab")
    (expected / "README.txt").write_text("Golden files.")
    (expected / ".DS_Store").write_bytes(b"\0\1")
    (actual / "core").write_bytes(b"\x7fELF\0")
    found = compare(expected, actual, strict=True)
    assert (found.status, found.warnings[0][-16:]) == ("passed", "README.txt, core")
    (expected / "00002f").write_bytes(b"\1\0")
    with pytest.raises(InputError, match="00002f"):
        compare(expected, actual)
    assert compare(expected, actual, ignore="00002f").status == "passed"


def test_json_is_a_tensor_where_it_lists_numbers(tmp_path):
    npy_folder(tmp_path, {"x": ONE})
    (tmp_path / "config.json").write_text('{"threads": 2}')
    (tmp_path / "y.json").write_text("[1, 2]")
    assert statuses(compare(tmp_path, {"x": ONE, "y": TWO})) == {"x": "passed", "y": "failed"}


def test_a_file_name_that_is_not_utf8_reaches_json(tmp_path):
    try:
        npy_folder(tmp_path, {os.fsdecode(b"caf\xe9"): ONE})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert "caf" in compare(tmp_path, {"other": ONE}).model_dump_json()
