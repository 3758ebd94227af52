import pytest

from tests.runner.in_process import run_here


def test_a_result_that_cannot_be_made_ends_the_run_rather_than_hangs_it(tmp_path, monkeypatch):
    monkeypatch.setattr("mlbench.runner.scheduling.scheduler.result_of", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_here(tmp_path, "a: {run: 'true'}")
