import pytest

from tests.verdict import oracle
from tests.verdict.script import CANCELS, FAULTS, SETUP_FAULTS
from tests.verdict.trial import trials

DRAWS = 600


def test_drawn_runs_get_the_oracles_verdicts_and_meet_every_kind_of_event(tmp_path):
    endings = ["passed", "passed flaky", "passed expected", "failed", "error", "skipped"]
    failures = [*oracle.BAD_EXITS, *oracle.UNJUDGED, "check", "budget", "update"]
    wanted = [*endings, *failures, *FAULTS, *CANCELS, "golden written", "rerun", "merge"]
    wanted += ["skipped broken base", "judged alone", "hit passed", "hit failed"]
    wanted += [*SETUP_FAULTS, "set up", "teardown-fails", "each", "second opinion", "quarantine"]
    wanted += ["since new", "since base"]
    wanted += ["downloaded", "not downloaded", "throttled"]
    with trials(tmp_path) as (run, met):
        for seed in range(10 * DRAWS):
            if seed >= DRAWS and all(met[name] for name in wanted):
                break  # the rarest events depend on the order of threads too
            try:
                run(seed)
            except AssertionError as error:
                pytest.fail(f"{error}\nAgain: python -m tests.verdict 1 --first {seed}")
    assert [name for name in wanted if not met[name]] == []
