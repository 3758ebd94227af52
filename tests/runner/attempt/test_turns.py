from types import SimpleNamespace

import pytest
from mlbench import LabFault
from mlbench.metrics.series import Turn
from mlbench.runner.attempt.turns import Turns

from tests.planning import plan_of

PAIRED = "repeat: 2, paired: {base: {}, candidate: {}}, metrics: {t: {wall_time: true}}"
SIDES = {"b": "base", "c": "candidate", "x": None}
OUTCOMES = {".": "sound", "!": "red", "s": "skipped", "a": "set-aside"}


def taken(folder, keys, planned, outcomes):
    """One letter for each turn, a capital for a warm-up. After `outcomes`, runs are sound."""
    case = plan_of(folder, f"a: {{run: x, {keys}}}")["a"]
    plan = [Turn(SIDES[letter.lower()], warmup=letter.isupper()) for letter in planned]
    turns, left, letters = Turns(case, SimpleNamespace(runs=lambda: plan)), iter(outcomes), ""
    for turn in turns:
        letters += planned[plan.index(turn)]
        turns.report(turn, OUTCOMES[next(left, ".")], "hot.")
    return letters


@pytest.mark.parametrize(
    ("keys", "planned", "outcomes", "letters"),
    [
        ("repeat: 3", "xxx", "", "xxx"),
        ("repeat: 3", "xxx", ".!", "xx"),
        ("repeat: 3", "xxx", "s", "x"),
        ("repeat: 2", "xx", "aaaa.aaaa", "x" * 10),
        (PAIRED, "BCcbbcbc", "", "BCcbbcbc"),
        (PAIRED, "BCcbbcbc", "!", "BCcc"),
        (PAIRED, "BCcbbcbc", "s.a", "BCccc"),
        (PAIRED, "CBcbbcbc", "!", "C"),
        (PAIRED, "CBcbbcbc", "s", "CB"),
        (PAIRED, "BCcbbcbc", ".s", "BC"),
        (f"{PAIRED}, expect_failure: a bug", "CBcbbcbc", "!", "CB"),
    ],
)
def test_a_series_goes_on_while_a_run_can_change_its_verdict(
    tmp_path, keys, planned, outcomes, letters
):
    assert taken(tmp_path, keys, planned, outcomes) == letters


def test_retakes_have_a_limit(tmp_path):
    with pytest.raises(LabFault, match="5 runs in a row were set aside: hot"):
        taken(tmp_path, "repeat: 2", "xx", "aaaaa")
