"""Real commands on the host, with one call of its device made to go wrong."""

import threading
from dataclasses import replace

import pytest
from mlbench import Check, LabFault
from mlbench.app.observer import Observer
from mlbench.checks.check import CHECKS
from mlbench.devices.host.workspace import HostWorkspace
from mlbench.lab.station import Station

from tests.runner.in_process import run_here

FIRST = "if mkdir ${{ root }}/tried; then"


def lose_once(monkeypatch, owner, name):
    def lost(*_):
        monkeypatch.setattr(owner, name, real)
        raise LabFault("lost", "the link dropped.")

    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lost)


@pytest.mark.parametrize("call", ["entries", "pull"])
def test_a_crash_stands_when_the_link_drops_after_it(tmp_path, monkeypatch, call):
    lose_once(monkeypatch, HostWorkspace, call)
    stages = f'a: {{run: "touch core; {FIRST} kill -SEGV $$; fi", pull: core}}'
    case = run_here(tmp_path, stages)["a"]
    assert (case.cause.code, len(case.attempts)) == ("signal", 1)
    assert case.warnings == ["its files may be incomplete: the link dropped."]


@pytest.mark.parametrize(
    ("code", "found"), [(139, ("failed", False)), (1, ("passed", True)), (137, ("passed", False))]
)
def test_a_bad_exit_that_no_device_explains_is_not_forgotten(tmp_path, monkeypatch, code, found):
    lose_once(monkeypatch, Station, "explain")
    case = run_here(tmp_path, f'a: {{run: "{FIRST} exit {code}; fi"}}')["a"]
    assert (case.status, case.flaky) == found


@pytest.mark.parametrize(
    ("keys", "codes"),
    [
        ("run: exit 1", ["stalled", "exit"]),
        ("run: exit 139", ["signal"]),
        ("run: echo 9, metrics: {t: {pattern: '(9)', max: 1}}", ["stalled", "metric"]),
        ("run: echo 9, metrics: {t: {pattern: '(9)', max: 10}}", [""]),
    ],
)
def test_a_stall_earns_a_red_case_one_more_attempt(tmp_path, monkeypatch, keys, codes):
    real = HostWorkspace.run
    monkeypatch.setattr(HostWorkspace, "run", lambda *args: replace(real(*args), stalled_s=0.5))
    assert [each.code for each in run_here(tmp_path, f"a: {{{keys}}}")["a"].attempts] == codes


def test_a_crash_stands_when_the_run_is_cancelled_during_a_pull_that_hangs(tmp_path, monkeypatch):
    observer, release = Observer(), threading.Event()
    monkeypatch.setattr(HostWorkspace, "pull", lambda *_: (observer.cancel(), release.wait(60)))
    monkeypatch.setattr("mlbench.runner.scheduling.shutdown._CANCEL_WAIT_S", 0.01)
    try:
        case = run_here(tmp_path, "a: {run: touch core; exit 139, pull: core}", observer)["a"]
    finally:
        release.set()
    assert (case.status, case.cause.code) == ("failed", "signal")


def test_a_check_that_breaks_down_does_not_erase_the_one_before(tmp_path, monkeypatch):
    class Broken(Check):
        def run(self, context):
            raise KeyError

    monkeypatch.setitem(CHECKS.built_in, "broken", "")
    monkeypatch.setitem(CHECKS._loaded, "broken", Broken)
    stages = "a: {run: echo, checks: [{log: {contains: OK}}, {broken: {}}]}"
    assert run_here(tmp_path, stages)["a"].cause.code == "check"
