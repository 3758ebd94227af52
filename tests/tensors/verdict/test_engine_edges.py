"""Each tensor has its say in the verdict, whatever its place, size or state."""

import json

import numpy as np
import pytest
from mlbench import InputError, compare
from mlbench.tensors.rules import Settings, too_few
from mlbench.tensors.verdict import engine

from tests.tensors.writers import npy_folder

ONES = np.ones(4, "float32")


@pytest.mark.parametrize("stop_on_error", [False, True])
@pytest.mark.parametrize("wrong", "abc")
def test_tensors_of_every_size_are_judged(monkeypatch, wrong, stop_on_error):
    monkeypatch.setattr(engine, "cores", lambda: 2)
    monkeypatch.setattr(engine, "SMALL_BYTES", 64)
    monkeypatch.setattr(engine, "LARGE_BYTES", 512)
    expected = {"a": np.ones(1), "b": np.ones(10), "c": np.ones(100)}
    found = compare(expected, expected | {wrong: expected[wrong] * 2}, stop_on_error=stop_on_error)
    assert (found.status, found.first_divergence_name) == ("failed", wrong)


@pytest.mark.parametrize("wrong", "abc")
@pytest.mark.parametrize("own_limit", [None, "a", "c"])
def test_mean_bias_counts_every_tensor_under_every_limit(wrong, own_limit):
    expected = dict.fromkeys("abc", ONES)
    rules = {own_limit: {"max_mean_bias_percent": 2}} if own_limit else {}
    found = compare(
        expected, expected | {wrong: ONES * 2}, max_mean_bias_percent=1, per_tensor=rules
    )
    assert (found.status, found.first_divergence_name) == ("failed", wrong)


@pytest.mark.parametrize(
    ("broken", "options"),
    [("z.npy", {}), ("z.npy", {"only": "*.npy"}), ("z.npz", {"only": "a"})],
)
def test_a_broken_golden_file_that_may_matter_is_never_left_out(tmp_path, broken, options):
    expected = npy_folder(tmp_path / "golden", {"a": ONES})
    (expected / broken).write_bytes(b"")
    with pytest.raises(InputError, match=broken):
        compare(expected, npy_folder(tmp_path / "out", {"a": ONES}), only_common=True, **options)


def test_an_unreadable_output_fails_though_nothing_is_paired_with_it(tmp_path):
    expected, actual = (npy_folder(tmp_path / side, {"a": ONES}) for side in ("golden", "out"))
    (actual / "z.npz").write_bytes(b"")
    outcome = engine.run(expected, actual, Settings.of({}), blame_actual=True)
    assert (outcome.status, outcome.message[:17]) == ("failed", "cannot read z.npz")


def test_a_share_of_many_tensors_is_not_rounded_down():
    assert too_few("100%", 999, 1000)
    assert not too_few("99.9%", 999, 1000)


@pytest.mark.parametrize("longer", "bd")
def test_a_longer_list_is_noticed_among_other_lists_and_new_keys(tmp_path, longer):
    box = {"score": 0.5}
    golden = {"b": [box], "d": [box]}
    (tmp_path / "golden.json").write_text(json.dumps(golden))
    (tmp_path / "out.json").write_text(json.dumps({"a": 1, **golden, longer: [box] * 2, "z": 1}))
    assert (
        "longer than expected" in compare(tmp_path / "golden.json", tmp_path / "out.json").message
    )
