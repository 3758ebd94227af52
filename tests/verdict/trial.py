"""Carries out one drawn script through the real planner, scheduler, rerun and merge."""

import shutil
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from mlbench.app.ci import Revision
from mlbench.app.observer import Observer
from mlbench.app.request import Request
from mlbench.app.run import run_request
from mlbench.manifest.document import Document
from mlbench.metrics.series import Series
from mlbench.monitors.monitor import MONITORS
from mlbench.plan.choice import Choice
from mlbench.results.folder import OutputFolder
from mlbench.results.merge import merge

from tests import earlier_runs
from tests.file_server import serving
from tests.verdict import lab_promises, oracle
from tests.verdict.script import draw
from tests.verdict.scripted_lab import Transcript, scripted_lab

WORN_OUT = 3  # faults after which a device may have been set aside


@contextmanager
def trials(folder):
    """Gives a function that tries one seed, and a count of what the trials have met."""
    met = Counter()
    (folder / "model").write_text("weights")
    (folder / "golden").mkdir()
    with pytest.MonkeyPatch.context() as patch, serving() as server:
        server.offer("served", b"served")
        patch.setenv("SERVER", server.url(""))
        patch.setenv("no_proxy", "127.0.0.1")
        # These take most of a small run's time, and no verdict depends on them.
        patch.setattr("mlbench.app.deliver.write_reports", lambda *_, **__: [])
        patch.setattr("mlbench.app.run.revision_of", lambda *_, **__: Revision("c0ffee"))
        tree = SimpleNamespace(identity="base", folder=lambda: folder / "golden")
        checkouts = SimpleNamespace(commits={}, trees=lambda *_: {"base": tree})
        patch.setattr("mlbench.app.run.checkouts_of", lambda *_, **__: checkouts)
        patch.setenv("MLBENCH_CACHE_DIR", str(folder / "cache"))
        patch.setenv("MLBENCH_LEASE_DIR", str(folder / "leases"))
        for journal_step in ("begin", "record"):
            patch.setattr(OutputFolder, journal_step, lambda *_: None)
        patch.setitem(MONITORS.built_in, "scripted-heat", "tests.verdict.scripted_lab:ScriptedHeat")

        def attempt(seed):
            patch.setattr("mlbench.runner.attempt.attempt.Series", partial(Series, seed=seed))
            Trial(draw(seed), folder, met).carry_out()

        yield attempt, met


def await_threads_besides(known):
    deadline = time.monotonic() + 60
    while others := set(threading.enumerate()) - known:
        assert time.monotonic() < deadline, f"the run left {others}"
        with suppress(RuntimeError):  # it is only just being started
            others.pop().join(1)


class Listener(Observer):
    def __init__(self):
        super().__init__()
        self.cases = {}

    def case_finished(self, case):
        self.cases[case.id] = case


class Trial:
    def __init__(self, script, folder, met):
        self.script, self.folder, self.met = script, folder, met
        self.runs = 0
        self.quarantines = 0
        self.stored = {}
        """By case, the attempt that the cache may hold."""
        self.goldens = {
            name: folder / f"golden/{name}.txt"
            for name, case in script.cases.items()
            if "golden" in case.features
        }

    def carry_out(self):
        script = self.script
        for path in self.goldens.values():
            path.write_text("1.5")
        if any("cache" in case.features for case in script.cases.values()):
            shutil.rmtree(self.folder / "cache", ignore_errors=True)
            self._run_and_rerun(None)
            for path in self.goldens.values():  # so that the checks have news on a hit
                path.write_text(["1.5", "2.5"][script.seed % 2])
        shards = [(n + 1, script.shards) for n in range(script.shards)] if script.shards > 1 else []
        results = [self._run_and_rerun(shard) for shard in shards or [None]]
        if shards:
            self._check_merge(results[script.loses_a_shard :])

    def _run_and_rerun(self, shard):
        shutil.rmtree(self.folder / "out/cases", ignore_errors=True)
        result, _ = self._run(shard, rerun=False)
        for _ in range(self.script.reruns):
            if not any(case.red or case.blocked for case in result.cases):
                break
            before = {case.id: case for case in result.cases}
            result, ran = self._run(shard, rerun=True)
            self.met["rerun"] += 1
            assert [case.id for case in result.cases] == list(before), "a rerun is not whole"
            for case in result.cases:
                was = before[case.id]
                assert case.id in ran or not (was.red or was.blocked), f"{case.id} was not rerun"
                status = oracle.after_rerun(was, ran[case.id]) if case.id in ran else was.status
                assert case.status == status, f"after the rerun, {case.id} is {case.status}"
                if (was.status, case.status, case.expected_failure) == ("failed", "passed", ""):
                    assert case.flaky, f"the rerun hides that {case.id} had failed"
        return result

    def _run(self, shard, rerun):
        script, listener = self.script, Listener()
        self.runs += 1
        self.met["run"] += 1
        shutil.rmtree(self.folder / "leases", ignore_errors=True)  # with what a run left owed
        transcript = Transcript(script, self.runs, listener.cancel)
        goldens = {name: path.read_text() for name, path in self.goldens.items()}
        request = Request(
            document=Document("drawn", script.manifest),
            root=self.folder,
            out=self.folder / "out",
            choice=Choice(shard=shard),
            rerun_failed=rerun,
            jobs=2,
            fail_fast=script.fail_fast,
            update_expected=script.update_expected,
            **self._earlier(),
        )
        threads = set(threading.enumerate())
        result = run_request(request, listener, scripted_lab(transcript)).result
        await_threads_besides(threads)
        sick = {q.device: q.cases for q in result.quarantined[self.quarantines * rerun :]}
        self.quarantines = len(result.quarantined)
        self.met["quarantine"] += len(sick)
        self.met["second opinion"] += sum(map(len, transcript.opinions.values()))
        results = listener.cases
        cases = {
            name: replace(
                c, lacks_base=any(results[script.cases[n].id].broken_base for n in c.needs)
            )
            for name, c in script.cases.items()
            if c.id in results
        }
        stopped = transcript.cancelled or (
            script.fail_fast and any(r.red for r in results.values())
        )
        lab_promises.check_setups(transcript, result, self.met)
        lab_promises.check_quarantines(transcript, cases, goldens, sick, stopped)
        for name, case in cases.items():
            self._check_case(case, results, transcript, goldens.get(name), sick, stopped)
        for case in result.cases:
            since = oracle.since(case.status, script.earlier.get(case.id))
            assert case.since == (since if script.earlier_as else None), f"{case.id}: {case.since}"
            self.met[f"since {case.since}"] += 1
        statuses = [case.status for case in result.cases]
        statuses += ["error" for case in result.cases if case.blocked]
        assert result.status == oracle.run_status(statuses), f"the run is {result.status}"
        assert shard or rerun or len(listener.cases) == len(script.cases), "a case has no result"
        return result, listener.cases

    def _earlier(self):
        if not (option := self.script.earlier_as):
            return {}
        cases = (earlier_runs.case(id=id, status=was) for id, was in self.script.earlier.items())
        folder = earlier_runs.store(self.folder / "earlier", [earlier_runs.run(-10_000, *cases)])
        return {option: folder if option == "history" else str(folder / "0.json")}

    def _check_case(self, case, results, transcript, golden, sick, stopped):
        script, result, attempts = self.script, results[case.id], transcript.attempts[case.name]
        found = result.status, "expected" if result.expected_failure else "flaky" * result.flaky
        needs = [results[script.cases[name].id] for name in case.needs]
        if result.broken_base and result.attempts:
            found = result.status, "broken base"
        tries = [each for each in result.attempts if "`setup`" not in each.message]
        if (
            hit := "cache" in case.features
            and len(tries) > len(attempts)
            and tries[0].code != "lost"  # then the surplus is a last try that a stop cut short
            and (result.cached or (case.name in self.stored and not transcript.cancelled))
        ):
            attempts = [self.stored[case.name], *attempts]
        story = f"{case.id} is {found}: {result.message}\n{case.stage}\n{attempts}"
        outcomes = [
            oracle.attempt_outcome(case, a, golden, script.update_expected) for a in attempts
        ]
        lab_promises.check_placement(transcript, case, attempts, outcomes, story)
        devices = [each.device for each in attempts]
        devices[: bool(hit)] = [each.device for each in tries[: bool(hit)]]
        outcomes = [
            oracle.Outcome("error")
            if o.status == "failed" and case.id in sick.get(device, ())
            else o
            for device, o in zip(devices, outcomes, strict=True)
        ]
        self.met["downloaded"] += bool(attempts) and "download" in case.features
        self.met["not downloaded"] += bool(result.cause and result.cause.code == "download")
        self.met["throttled"] += any(line.startswith("heat set aside") for line in result.warnings)
        self.met["each"] += bool(case.only_device)
        if attempts and oracle.may_be_stored(case, outcomes[-1]):
            self.stored[case.name] = attempts[-1]
        faults = transcript.faults()
        hot = any(a.code == "set-aside" for each in results.values() for a in each.attempts)
        may_give_up = stopped or hot or len(faults) >= WORN_OUT or "lacking" in faults
        may_give_up = may_give_up or bool(sick or transcript.setup_faults)
        if status := oracle.without_attempts(case, needs):
            assert not attempts, f"it ran, and must not have: {story}"
            allowed = {(status, "")}
        elif not attempts:
            allowed = {("error", "")} if may_give_up else set()
        else:
            allowed = {oracle.case_outcome(case, attempts, outcomes)}
            self._check_retries(case, attempts, outcomes, may_give_up, story)
        if stopped:
            cut = [*outcomes[:-1], oracle.if_stopped(case, outcomes[-1])] if attempts else []
            allowed.add(oracle.case_outcome(case, attempts, cut) if cut else ("error", ""))
            if len(faults) > 1 and cut:  # a device that goes down as the run stops is not counted
                allowed.add(oracle.case_outcome(case, attempts[:-1], cut))
            if script.fail_fast and ("error", "") in allowed and result.blocked:
                allowed.add(("skipped", ""))
        assert found in allowed, f"the oracle allows {allowed}, but {story}"
        blame = {"failed": "model", "error": "lab"}.get(result.status)
        assert not blame or result.cause.blame == blame, story
        assert not result.red or result.cause.code not in ("internal", "unproven"), story
        if not stopped and "skip" not in case.features:
            assert result.blocked == any(need.red or need.blocked for need in needs), story
        if case.pairs_with_base and result.status == "passed" and not result.expected_failure:
            compared = all(metric.change for metric in result.metrics)
            assert compared or "nothing was compared" in "".join(result.warnings), story
            self.met["judged alone"] += not compared
        self.met[f"hit {outcomes[0].status}" if hit else "no hit"] += 1
        if golden:
            written = outcomes[-1].golden if result.status == "passed" else None
            assert self.goldens[case.name].read_text() == (written or golden), f"golden: {story}"
            self.met["golden written"] += written not in (None, golden)
        self.met.update(["case", " ".join(found).strip(), *(a.fault for a in attempts if a.fault)])
        self.met.update(kind for outcome in outcomes for _, kind in outcome.failures)

    def _check_retries(self, case, attempts, outcomes, may_give_up, story):
        retries = 0 if "expect_failure" in case.stage else case.number("retries", 0)
        statuses = [outcome.status for outcome in outcomes]
        assert set(statuses[:-1]) <= {"failed", "error"}, f"tried again for nothing: {story}"
        assert statuses[:-1].count("failed") <= retries, f"tried again too often: {story}"
        due = statuses[-1] == "error" or (
            statuses[-1] == "failed" and statuses.count("failed") <= retries
        )
        lost = sum(attempt.fault == "went-down" for attempt in attempts)
        assert sum(a.fault == "went-down" for a in attempts[:-1]) < 2, (
            f"given a third device: {story}"
        )
        assert not due or may_give_up or lost > 1, f"not tried again: {story}"

    def _check_merge(self, shards):
        merged = merge(shards)
        self.met["merge"] += 1
        statuses = {case.id: [] for case in self.script.cases.values()}
        for case in (case for shard in shards for case in shard.cases):
            statuses[case.id].append(case.status)
        expected = {key: oracle.run_status(found or ["error"]) for key, found in statuses.items()}
        assert {case.id: case.status for case in merged.cases} == expected, "the merge differs"
        lost = ["error"] * self.script.loses_a_shard
        whole = oracle.run_status([*expected.values(), *lost, *(shard.status for shard in shards)])
        assert merged.status == whole, f"the merged run is {merged.status}"
