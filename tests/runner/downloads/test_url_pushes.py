import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from mlbench.app.observer import Observer
from mlbench.runner.downloads.cache import DownloadCache

from tests.file_server import once, sha256, status
from tests.planning import mistakes_of, plan_of
from tests.runner.in_process import run_here


def stage(name, push, run="true", **keys):
    return f"{name}: {json.dumps({'push': push, 'run': run, **keys})}\n"


def statuses(cases):
    return {name: case.status for name, case in cases.items()}


def kept(cache):
    return {path.name for path in cache.glob("?" * 64)}


class Watching(Observer):
    total = 0

    def __init__(self, on_finished=lambda case: None):
        super().__init__()
        self.said, self.finished = [], on_finished

    def progress(self, total):
        return nullcontext(self)

    def activity(self, station, text):
        self.said.append(text)

    notice = activity


def test_a_file_lands_under_its_name_and_is_fetched_once_for_all_cases_and_runs(tmp_path, server):
    entry = server.offer("my%20tool", b"#!/bin/sh\necho ran\n")
    push = [entry, entry | {"to": "bin/"}, entry | {"to": "other"}]
    run = "'./my tool'; 'bin/my tool'; ./other; echo spoilt >other"
    stages = stage("a", push, run, matrix={"n": [1, 2, 3]}) + stage("b", [entry], "'./my tool'")
    watching = Watching()
    for _ in range(2):
        assert set(statuses(run_here(tmp_path, stages, watching)).values()) == {"passed"}
    assert len(server.requests) == 1
    assert any(text.startswith("downloading my tool: 100% of") for text in watching.said)


def test_runs_at_the_same_time_fetch_once(tmp_path, server):
    go = threading.Event()
    stages = stage("a", server.offer("m", b"weights", once(go)), "grep weights m")
    watchers = [Watching() for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        runs = []
        for number, watching in enumerate(watchers):
            (tmp_path / str(number)).mkdir()
            runs.append(pool.submit(run_here, tmp_path / str(number), stages, watching))
        while sum("waiting for the download of m" in each.said for each in watchers) < 2:
            assert not any(run.done() for run in runs)
            time.sleep(0.01)
        go.set()
    assert [run.result()["a"].status for run in runs] == ["passed"] * 3
    assert len(server.requests) == 1


def test_the_device_runs_other_cases_while_a_file_is_fetched(tmp_path, server):
    other_ended = threading.Event()
    stages = stage("a", server.offer("m", b"x", once(other_ended))) + stage("b", [])
    order = []
    watching = Watching(lambda case: (order.append(case.id), other_ended.set()))
    assert statuses(run_here(tmp_path, stages, watching, jobs=1)) == {"a": "passed", "b": "passed"}
    assert order == ["b", "a"]


@pytest.mark.parametrize(
    ("wrong", "code"), [({"sha256": "0" * 64}, "download-digest"), ({}, "download")]
)
def test_a_failed_download_is_an_error_that_nothing_excuses(tmp_path, server, cache, wrong, code):
    entry = server.offer("m", b"x", *([] if wrong else [status(404)])) | wrong
    stages = stage("a", entry, retries=2, expect_failure="known", matrix={"n": [1, 2]})
    cases = run_here(tmp_path, stages + stage("b", []) + stage("c", [], needs="a"))
    assert list(statuses(cases).values()) == ["error", "error", "passed", "skipped"]
    first = cases["a[n=1]"]
    assert (first.cause.code, first.cause.blame, first.place.line) == (code, "lab", 3)
    assert (len(server.requests), kept(cache)) == (1, set())


def test_nothing_is_fetched_for_a_case_that_will_not_run(tmp_path, server):
    entry = server.offer("m", b"x")
    stages = stage("red", [], "false") + stage("after", entry, needs="red")
    stages += stage("off", entry, skip="no need")
    stages += stage("absent", entry, device={"kind": "ssh", "optional": True})
    assert list(statuses(run_here(tmp_path, stages)).values()) == ["failed", *["skipped"] * 3]
    assert not server.requests


def test_a_damaged_file_in_the_cache_is_fetched_anew(tmp_path, server, cache):
    stages = stage("a", server.offer("m", b"weights"), "grep weights m")
    run_here(tmp_path, stages)
    (cache / sha256(b"weights")).write_bytes(b"weighty")
    assert run_here(tmp_path, stages)["a"].status == "passed"
    assert len(server.requests) == 2


def test_a_run_gets_through_more_files_than_the_cache_holds(tmp_path, server, cache, monkeypatch):
    monkeypatch.setenv("MLBENCH_DOWNLOAD_CACHE_SIZE", "2500")
    stages = "".join(
        stage(f"s{n}", server.offer(f"m{n}", b"%d" % n * 1000), f"grep -q {n} m{n}")
        for n in range(10)
    )
    assert set(statuses(run_here(tmp_path, stages)).values()) == {"passed"}
    assert (len(server.requests), len(kept(cache))) == (10, 2)


def test_the_least_recently_used_file_goes_first_and_one_in_use_never(cache):
    store = DownloadCache(cache, 2)

    def obtain(data):
        time.sleep(0.02)  # the clock of files moves in ticks
        return store.obtain(sha256(data), lambda f: f.write(data), lambda: None, threading.Event())

    with obtain(b"0"):
        for data in (b"1", b"2", b"3", b"1"):
            obtain(data).close()
        store.shrink()
    assert kept(cache) == {sha256(b"0"), sha256(b"1")}


def test_a_header_is_sent_and_is_masked_whatever_its_variable_is_called(
    tmp_path, server, monkeypatch
):
    monkeypatch.setenv("PASS", "quite-hidden-word")
    entry = server.offer("m", b"x") | {"headers": {"X-Pass": "Bearer ${{ env.PASS }}"}}
    assert run_here(tmp_path, stage("a", entry, "echo $PASS; false"))["a"].status == "failed"
    assert server.asked("X-Pass") == ["Bearer quite-hidden-word"]
    for path in (tmp_path / "mlbench-results").rglob("*"):
        assert path.is_dir() or b"quite-hidden-word" not in path.read_bytes()


def test_a_cache_that_cannot_be_written_is_the_runners_fault(tmp_path, server):
    (tmp_path / "cache").write_text("a file")
    case = run_here(tmp_path, stage("a", server.offer("m", b"x")))["a"]
    assert (case.status, case.cause.code) == ("error", "host-error")
    assert "MLBENCH_CACHE_DIR" in case.cause.remedy


SOUND = {"url": "https://example.invalid/m", "sha256": "a" * 64}


@pytest.mark.parametrize(
    ("push", "words"),
    [
        ({"url": SOUND["url"]}, "needs its `sha256`"),
        (SOUND | {"sha256": "abc"}, "64 hexadecimal"),
        (SOUND | {"url": "ftp://example.invalid/m"}, "https://HOST/FILE"),
        (SOUND | {"url": "https://example.invalid/"}, "no file's name"),
        (SOUND | {"from": "m"}, "not both"),
        (SOUND | {"optional": True}, "cannot be `optional`"),
        (SOUND | {"headers": {"X": "two\nlines"}}, "one line of ASCII"),
        (SOUND | {"headers": {"Range": "bytes=0-"}}, "sets this header itself"),
        (SOUND["url"], "{url: ADDRESS"),
        ({"to": "m"}, '"from" is missing'),
        ([SOUND, SOUND | {"sha256": "b" * 64}], "example.invalid/m would both land"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_line(tmp_path, push, words):
    (mistake,) = mistakes_of(tmp_path, stage("a", push))
    assert "m.yml:3" in mistake
    assert words in mistake


def test_a_digest_is_read_as_tools_print_it(tmp_path):
    cases = plan_of(tmp_path, stage("a", SOUND | {"sha256": "sha256:" + "A" * 64}))
    assert cases["a"].spec.push[0].sha256 == "a" * 64
