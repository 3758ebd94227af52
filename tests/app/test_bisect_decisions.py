"""The search on drawn times, and on the test lab's phones. benchmarks/ has the long forms."""

from collections import Counter

import pytest
from mlbench.app.bisect.api import bisect
from mlbench.app.bisect.decide import decide
from mlbench.app.bisect.request import BisectRequest, Follower
from mlbench.app.bisect.trials import Figure, Trial

from benchmarks.bisect_lab import make_history, search_losing_a_phone
from benchmarks.bisect_simulation import COMMITS, KINDS, History, Kind
from tests.histories import commit
from tests.running import write_manifest


@pytest.mark.parametrize("name", [name for name in KINDS if "8% noise" not in name])
def test_noise_drift_and_flaky_checks_blame_no_wrong_commit(name):
    outcomes = Counter(History(KINDS[name], seed).outcome() for seed in range(20))
    assert outcomes["wrong"] == 0
    assert outcomes["right"] >= 18


def test_a_slowdown_that_crept_in_over_many_commits_is_a_range():
    history = History(Kind(noise=0.005), seed=0)
    history.levels = [40 * 1.01 ** min(max(n - 20, 0), 20) for n in range(COMMITS + 1)]
    decision = decide(history, COMMITS, history)
    assert decision.found.bad - decision.found.good > 10
    assert decision.ratio > 1.1


def test_of_two_slowdowns_the_larger_is_named_with_its_size():
    history = History(Kind(noise=0.01), seed=0)
    history.broken = set()
    history.levels = [40 * 1.04 ** (n >= 10) * 1.1 ** (n >= 50) for n in range(COMMITS + 1)]
    decision = decide(history, COMMITS, history)
    assert (decision.found.good, decision.found.bad) == (49, 50)
    assert (decision.ratio, decision.whole_ratio) == pytest.approx((1.1, 1.144), abs=0.015)


def test_a_budget_that_stalls_break_is_followed_although_the_typical_run_is_no_slower():
    class Stalling(History):
        def _trial(self, commit):
            figures = {"ms": Figure(value=self.time(commit), bound=0.03)}
            missed = {"failures": ["metric ms"], "over_budget": ["ms"]} if commit >= 9 else {}
            return Trial(status="failed" if missed else "passed", figures=figures, **missed)

    history = Stalling(Kind(), seed=0)
    assert decide(history, COMMITS, history).found.bad == 9


@pytest.mark.parametrize("case", ["output", "speed"])
def test_what_is_planted_in_a_c_program_is_found_although_a_phone_is_lost(lab, tmp_path, case):
    commits, expected = make_history(tmp_path / "project", seed=1, count=6, slower=200)
    found, _ = search_losing_a_phone(lab, tmp_path / "project", case, commits[0])
    assert found["candidates"] == expected[case]


def test_on_a_phone_of_another_model_the_search_starts_anew(lab, tmp_path):
    commits = [commit(tmp_path / "project", {"tool": f"exit {code}"}) for code in "0011"]
    write_manifest(tmp_path / "project", "test: {device: {kind: adb}, push: tool, run: sh tool}")
    lab.set_properties("phone2", {"ro.product.model": "Another"})
    entries = {name: lab.entry(name, reconnect="0") for name in ("phone1", "phone2")}
    lab_file, said = lab.write_file(tmp_path / "lab.yml", **entries), []
    lab.power_off("phone2")

    class Saboteur(Follower):
        def say(self, text):
            said.append(text)
            if "is good" in text and sum("is good" in line for line in said) == 1:
                lab.power_off("phone1")
                lab.start("phone2")

    places = {"manifest": tmp_path / "project", "lab": lab_file, "out": tmp_path}
    found = bisect(BisectRequest("test", commits[0], **places), Saboteur())
    assert (found.culprit, found.device) == (commits[2], "phone2")
    assert sum("the ends differ" in line for line in said) == 2
