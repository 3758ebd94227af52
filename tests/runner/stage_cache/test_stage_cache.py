import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlbench.app.cache import scopes
from mlbench.base.errors import InputError
from mlbench.runner.stage_cache.store import Store

from tests.histories import commit, git
from tests.runner.in_process import run_here
from tests.support import write

STAGE = {
    "cache": "true",
    "push": "source",
    "run": "echo one; sleep .05; echo two >&2; mkdir b; cp source b/tool; chmod +x b/tool",
    "pull": "b",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/stages"


@pytest.fixture
def build(tmp_path, cache):
    def run(folder=tmp_path / "project", **keys):
        if not (folder / "source").exists():
            write(folder / "source", "first")
        return run_here(folder, f"build: {json.dumps(STAGE | keys)}")["build"]

    return run


def test_a_hit_gives_the_same_files_and_log_without_running_and_says_so(build, tmp_path):
    counting = {"run": f"echo >>{tmp_path}/runs; {STAGE['run']}"}
    first, second = build(**counting), build(tmp_path / "elsewhere", **counting)
    assert (first.cached, second.status, second.log_head) == ("", "passed", "one\ntwo\n")
    assert (tmp_path / "runs").read_text() == "\n"
    out = tmp_path / "elsewhere/mlbench-results"
    tool = out / second.dir / "files/b/tool"
    assert tool.read_text() == "first"
    assert os.access(tool, os.X_OK)
    assert second.cached in (out / "summary.md").read_text()


@pytest.mark.parametrize(
    "change", [{"env": {"A": "1"}}, {"run": STAGE["run"] + "; true"}, {"pull": "b/tool"}]
)
def test_another_stage_is_a_miss(build, change):
    build()
    assert not build(**change).cached
    assert build().cached


def test_other_content_is_a_miss_whether_pushed_or_named(build, tmp_path, monkeypatch):
    naming = {"run": "cat ${{ root }}/script $EXTRA; " + STAGE["run"]}
    write(tmp_path / "project/script", "first")
    build(**naming)
    for name in ("source", "script"):
        write(tmp_path / "project" / name, "other")
        assert not build(**naming).cached
    for name in ("CC", "EXTRA"):
        monkeypatch.setenv(name, "source")
        assert not build(**naming).cached
    assert build(**naming).cached


def test_the_tree_counts_and_not_the_commit_that_holds_it(build, tmp_path):
    project = tmp_path / "project"
    write(project / ".gitignore", "mlbench-results")
    commit(project, {"source": "first", "other": "1"})
    build(checkout="head")
    commit(project)
    assert build(checkout="HEAD").cached
    write(project / "other", "2")
    assert not build(checkout="head").cached
    git(project, "checkout", "other")
    assert build(checkout="head").cached


def test_checks_judge_a_hit_anew(build, tmp_path):
    build(checks=[{"log": {"contains": "two"}}])
    case = build(checks=[{"log": {"absent": "two"}}])
    assert case.cached
    assert case.status == "failed"
    for report in ("summary.md", "junit.xml"):
        assert case.cached in (tmp_path / "project/mlbench-results" / report).read_text()


def test_an_exact_metric_is_read_and_judged_anew_on_a_hit(build):
    keys, size = {"run": "mkdir b; echo size 7"}, {"pattern": r"size (\d+)", "exact": "true"}
    build(**keys, metrics={"size": size})
    case = build(**keys, metrics={"size": size | {"max": "5"}})
    assert case.cached
    assert (case.status, case.metrics[0].value) == ("failed", 7)


def test_a_check_finds_a_file_on_a_hit_that_is_not_pulled(build, tmp_path):
    keys = {"run": "echo 1.5 >out.txt; mkdir b"}
    keys["checks"] = [{"tensors": {"expected": "golden.txt", "actual": "out.txt"}}]
    write(tmp_path / "project/golden.txt", "1.5")
    assert build(**keys).status == "passed"
    write(tmp_path / "project/golden.txt", "2.5")
    case = build(**keys)
    assert case.cached
    assert (case.status, case.cause.code) == ("failed", "check")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"checks": [{"log": {"absent": "two"}}]}, ""),
        ({"metrics": {"s": {"wall_time": "true"}}}, "not `exact`"),
        ({"repeat": "2"}, "more than once"),
        ({"run": "mkdir b; echo $HF_TOKEN"}, "its log holds a secret"),
        ({"run": "mkdir b; echo $HF_TOKEN >b/login"}, "b/login holds a secret"),
        ({"run": "mkdir b; touch $HF_TOKEN"}, "name holds a secret"),
        ({"run": "mkdir b; cd ${{ root }}; echo >>source"}, "changed while it ran"),
    ],
)
def test_what_must_not_be_reused_is_not_stored(build, cache, monkeypatch, keys, said):
    monkeypatch.setenv("HF_TOKEN", "hf_not-for-the-cache")
    assert said in "".join(build(**keys).warnings)
    assert not list(cache.glob("*"))


def test_a_secret_that_the_command_only_uses_is_not_stored(build, cache):
    env = {"API_KEY": "not-for-the-cache"}
    build(env=env)
    assert build(env=env).cached
    assert not any(b"not-for-the" in path.read_bytes() for path in cache.iterdir())


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b.replace(b"first", b"wrong"), lambda b: b""]
)
def test_a_damaged_entry_is_a_miss_and_is_made_anew(build, cache, damage):
    build()
    [entry] = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [bool(build().cached) for _ in range(2)] == [False, True]


def test_a_cache_that_cannot_be_written_is_a_warning(build, cache, monkeypatch):
    write(cache, "a file in its place")
    case = build()
    assert case.status == "passed"
    assert "cannot be written" in case.warnings[0]
    monkeypatch.setenv("MLBENCH_CACHE_SIZE", "plenty")
    with pytest.raises(InputError, match="MLBENCH_CACHE_SIZE"):
        build()


@pytest.fixture
def event(tmp_path, monkeypatch):
    def become(name, **payload):
        payload["repository"] = {"default_branch": "main"}
        path = write(tmp_path / "event.json", json.dumps(payload))
        variables = {"EVENT_NAME": name, "EVENT_PATH": str(path), "REF": "refs/heads/main"}
        for key, value in variables.items():
            monkeypatch.setenv(f"GITHUB_{key}", value)

    return become


@pytest.mark.parametrize("name", ["pull_request", "pull_request_target", "workflow_run"])
def test_a_pull_request_reads_what_main_wrote_and_main_never_the_reverse(build, event, name):
    event(name, pull_request={"number": 1})
    assert [bool(build().cached) for _ in range(2)] == [False, True]
    event("push")
    assert not build().cached
    event(name, pull_request={"number": 2})
    assert build().cached


def test_a_merge_request_from_a_branch_named_main_does_not_write_to_mains(monkeypatch):
    for name in ("CI_COMMIT_REF_NAME", "CI_DEFAULT_BRANCH"):
        monkeypatch.setenv(name, "main")
    of_main = scopes()
    monkeypatch.setenv("CI_MERGE_REQUEST_IID", "7")
    assert scopes()[0] not in of_main
    assert of_main[0] in scopes()


def put(store, key):
    with store.writing(key, 10_000) as entry:
        entry.writestr("data", key * 10_000)


def test_the_least_recently_used_make_room(tmp_path):
    store = Store(tmp_path, ["local"], 35_000)
    for age, key in enumerate("abc"):
        put(store, key)
        os.utime(next(tmp_path.glob(f"*-{key}.zip")), (age, age))
    store.open("a")
    put(store, "d")
    assert [key for key in "abcd" if store.open(key)] == list("acd")


def test_readers_get_a_whole_entry_or_none_among_writers_and_evictions(tmp_path):
    store = Store(tmp_path, ["local"], 25_000)

    def churn(key):
        put(store, key)
        entry = store.open(key)
        return entry and entry.read("data") == key.encode() * 10_000

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(churn, "abcd" * 40)) - {None} == {True}
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 25_000


def test_a_writer_that_is_killed_leaves_no_entry_and_its_remains_are_swept(tmp_path):
    script = f"""
import os, pathlib
from mlbench.runner.stage_cache.store import Store
with Store(pathlib.Path({str(tmp_path)!r}), ["local"], 99_000).writing("a", 1) as entry:
    entry.writestr("data", "half")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    store = Store(tmp_path, ["local"], 99_000)
    assert store.open("a") is None
    os.utime(next(tmp_path.iterdir()), (0, 0))
    put(store, "b")
    assert len(list(tmp_path.iterdir())) == 1
