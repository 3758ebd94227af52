"""One bad item fails a check, whether it comes first, last or between good ones."""

import json

import pytest
from mlbench.base import limits

from tests.checks.finished_run import run_check
from tests.support import write

pytestmark = pytest.mark.parametrize("at", range(3))


def among(good, bad, at):
    return [bad if place == at else good for place in range(3)]


def write_each(folder, texts):
    for place, text in enumerate(texts):
        write(folder / f"{place}.out", text)


def test_min_size_holds_for_each_file(tmp_path, at):
    write_each(tmp_path, among("xx", "x", at))
    result = run_check("files", {"glob": "*.out", "min_size": 2}, tmp_path)
    assert (result.status, result.message[:5]) == ("failed", f"{at}.out")


def test_a_query_holds_in_each_file(tmp_path, at):
    write_each(tmp_path, among("1", "2", at))
    result = run_check("json", {"file": "*.out", "max": 1}, tmp_path)
    assert (result.status, result.message[:5]) == ("failed", f"{at}.out")


@pytest.mark.parametrize(
    ("bad", "demand"),
    [
        (2, {"max": 1}),
        (0, {"min": 1}),
        (True, {"max": 1}),
        ({"loss": [float("nan")]}, {}),
        (2, {"equals": [1, 1, 1]}),
    ],
)
def test_a_demand_holds_for_each_item_of_the_answer(tmp_path, at, bad, demand):
    write(tmp_path / "s.json", json.dumps(among(1, bad, at)))
    assert run_check("json", {"file": "s.json"} | demand, tmp_path).status == "failed"


def test_equals_wants_each_key_and_item_and_no_other(tmp_path, at):
    whole = dict.fromkeys("abc", 1)
    short = {key: 1 for key in whole if key != "abc"[at]}
    for answer, wanted in (
        (whole | {"abc"[at]: 2}, whole),
        (short, whole),
        (whole, short),
        ([1] * at, [1] * 3),
    ):
        write(tmp_path / "s.json", json.dumps(answer))
        assert run_check("json", {"file": "s.json", "equals": wanted}, tmp_path).status == "failed"


@pytest.mark.parametrize("key", ["contains", "matches"])
def test_each_wanted_text_must_be_in_the_log(at, key):
    texts = ["load", "warm", "run"]
    log = " ".join(texts[:at] + texts[at + 1 :])
    result = run_check("log", {key: texts}, log=log)
    assert (result.status, texts[at] in result.message) == ("failed", True)


@pytest.mark.parametrize("key", ["absent", "never_matches"])
def test_no_unwanted_text_may_be_in_the_log(at, key):
    texts = ["abort", "nan", "fallback"]
    assert run_check("log", {key: texts}, log=texts[at]).status == "failed"


@pytest.mark.parametrize("key", ["absent", "never_matches"])
def test_an_unwanted_text_is_found_in_each_part_of_a_long_log(monkeypatch, at, key):
    monkeypatch.setattr(limits, "LOG_LINE_BYTES", 4 * limits.METRIC_MATCH_BYTES)
    filler = ("." * 1023 + "\n") * (limits.LOG_LINE_BYTES // 1024)
    log = "started\n" + filler.join(among("", "abort\n", at))
    result = run_check("log", {"contains": "started", key: "abort"}, log=log)
    assert (result.status, "abort" in result.message) == ("failed", True)


def test_false_matches_at_the_cuts_of_a_huge_line_hide_no_true_one(monkeypatch, at):
    monkeypatch.setattr(limits, "LOG_LINE_BYTES", 2 * limits.METRIC_MATCH_BYTES)
    log = "-" + ("x" * 3 * limits.LOG_LINE_BYTES).join(among("", "abort", at)) + "-"
    assert run_check("log", {"never_matches": "^x|abort|x$"}, log=log).status == "failed"


def test_a_match_of_no_width_counts_on_each_line(at):
    log = "\n".join(among("ok", "abort", at))
    assert run_check("log", {"never_matches": "^(?!ok)"}, log=log).status == "failed"
