import json
import signal
import subprocess
from pathlib import Path

import pytest
from mlbench.app.bisect.api import bisect
from mlbench.app.bisect.request import BisectRequest, Follower
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.reports.bisection import markdown

from tests.histories import commit, git, shallow_clone, state_of
from tests.running import write_manifest
from tests.support import MLBENCH, mlbench, write

STAGES = """
build:
  checkout: head
  run: sh -n tool.sh; cp tool.sh runner
  pull: runner
test:
  needs: build
  push: ${{ needs.build.dir }}/runner
  run: sh runner
  checks: [{log: {absent: wrong}}, {log: {absent: other}}]
"""
SPEED = "  metrics: {ms: {pattern: 'avg (\\S+)'%s}}\n"
LETTERS = {
    "g": "echo avg 10",
    "b": "echo avg 10 wrong",
    "s": "echo avg 12",
    "x": "if then",
    "c": "exit 5",
    "o": "echo avg 10 other",
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


def history(folder, scripts, stages=STAGES):
    files = ({"tool.sh": LETTERS.get(script, script)} for script in scripts)
    commits = [commit(folder, each, f"change {n}") for n, each in enumerate(files)]
    write_manifest(folder, stages)
    return commits


def search(folder, good, case="test", **options):
    return bisect(BisectRequest(case, good, manifest=folder, **options), Follower())


@pytest.mark.parametrize(
    ("letters", "candidates"),
    [
        ("gb", [1]),
        ("gggggbbb", [5]),
        ("ggxxggbb", [6]),  # a commit that does not build is not bad
        ("ggccggbb", [6]),  # nor is one that fails in another way
        ("gooobb", [4]),  # and one that fails another check is good
        ("ggxxbb", [2, 3, 4]),
        ("gbbcc", [3]),
        ("ggg", []),
        ("bgb", []),
        ("xgx", []),
    ],
)
def test_it_names_the_first_commit_that_fails_as_the_last_does(project, letters, candidates):
    commits = history(project, letters)
    found = search(project, commits[0])
    assert [commits.index(each) for each in found.candidates] == candidates
    assert found.culprit == (found.candidates[0] if len(candidates) == 1 else None)
    assert set(found.candidates[:-1]) <= set(found.skipped)
    assert {letters[commits.index(each)] for each in found.skipped} <= {"x", "c"}


def test_the_command_prints_json_alone_and_leaves_a_shallow_clone_as_it_was(project, tmp_path):
    commits = history(project, "ggxgbb")
    write_manifest(clone := shallow_clone(project, tmp_path / "clone"), STAGES)
    write(clone / "tool.sh", "not yet committed")
    before = state_of(clone)
    done = mlbench("bisect", "--good", "HEAD~5", "--case", "test", "--json", cwd=clone)
    found = json.loads(done.stdout)
    assert (done.returncode, found["culprit"], found["skipped"]) == (0, commits[4], [commits[2]])
    assert f"{commits[2][:10]} is skipped (build: " in done.stderr
    assert state_of(clone) == before
    assert not (clone / "mlbench-results").exists()
    alike = mlbench("bisect", "--good", "HEAD~1", "--case", "test", cwd=clone)
    assert alike.returncode == 1
    assert "do not differ" in alike.stdout


def test_a_compiler_error_in_the_cases_own_command_is_not_its_failure(project):
    unbuilt = "echo 'a.c:3:1: error: expected ;'; exit 1"
    stages = "test: {push: tool.sh, run: sh tool.sh}"
    commits = history(project, ["g", "g", unbuilt, "g", "exit 1", "exit 1"], stages)
    assert search(project, commits[0]).culprit == commits[4]


def test_root_is_each_commits_and_what_git_does_not_track_is_todays(project):
    commits = history(project, "ggbb")
    write(project / "ci/model", "weights")
    stages = """
test: {push: model, run: "cat model; sh ${{ root }}/../tool.sh", checks: [{log: {absent: wrong}}]}
unrelated: {matrix: {m: {glob: model}}, run: "true"}
"""
    write_manifest(project / "ci", stages)
    assert search(project / "ci", commits[0]).culprit == commits[2]


def test_what_a_need_builds_in_the_root_is_pushed_and_not_todays_stale_copy(project):
    stages = """
build: {run: "cp ${{ root }}/tool.sh ${{ root }}/built"}
test: {needs: build, push: built, run: sh built, checks: [{log: {absent: wrong}}]}
"""
    commits = history(project, "ggbb", stages)
    write(project / "built", LETTERS["b"])
    assert search(project, commits[0]).culprit == commits[2]


def test_it_follows_first_parents_and_names_the_merge(project):
    commits = history(project, "gg")
    git(project, "checkout", "-qb", "side")
    side = [commit(project, {"tool.sh": LETTERS[letter]}) for letter in "gb"]
    git(project, "checkout", "-q", "main")
    commit(project, {"other": "x"})
    git(project, "merge", "-qm", "the <b>merge</b>", "side")
    merge = git(project, "rev-parse", "HEAD")
    commit(project)
    assert search(project, side[0]).culprit == merge
    assert f"- {merge} the &lt;b" in markdown(search(project, commits[0])).replace("\\<", "&lt;")


@pytest.mark.parametrize("gate", ["", ", max: 11", ", max: 5"])
def test_it_names_a_slowdown(project, gate):
    commits = history(project, "ggxgss", STAGES + SPEED % gate)
    assert search(project, commits[0]).culprit == commits[4]


def test_of_a_paired_case_it_times_the_candidates_and_builds_each_commit_once(project, tmp_path):
    stages = """
build:
  matrix: {rev: [base, head]}
  checkout: ${{ matrix.rev }}
  run: echo ${{ matrix.rev }} >>BUILDS
  pull: tool.sh
test:
  needs: build
  push:
    - {from: "${{ needs.build.dirs }}/build-base/tool.sh", to: base}
    - {from: "${{ needs.build.dirs }}/build-head/tool.sh", to: head}
  paired: {base: {tool: base}, candidate: {tool: head}}
  run: sh ${{ variant.tool }}
""".replace("BUILDS", str(tmp_path / "builds"))
    commits = history(project, "ggss", stages + SPEED % "")
    found = search(project, commits[0])
    assert (found.culprit, found.metric, found.ratio) == (commits[2], "ms", pytest.approx(1.2))
    assert (tmp_path / "builds").read_text() == "head\n" * 4


def test_an_exact_figure_takes_one_run_and_may_start_at_zero(project):
    scripts = [f"echo avg {count}" for count in (0, 0, 0, 2, 2)]
    commits = history(project, scripts, STAGES + SPEED.replace("ms", "n") % ", exact: true")
    found = search(project, commits[0])
    assert found.culprit == commits[3]
    assert not list(Path(found.logs).glob("*-vs-*"))
    assert found.ratio is None
    assert found.message.startswith("n changes from 0 to 2 here, and from 0 to 2 between the ends.")


def test_a_metric_past_its_bound_comes_before_a_larger_change_that_is_allowed(project):
    metrics = """  metrics:
    nodes: {pattern: 'nodes (\\d+)', exact: true, max_regression: 1%}
    size: {pattern: 'size (\\d+)', exact: true, max_regression: 50%}
"""
    scripts = [f"echo nodes {n} size {size}" for n, size in ((20, 10), (21, 10), (21, 13))]
    commits = history(project, scripts, STAGES + metrics)
    found = search(project, commits[0])
    assert found.culprit == commits[1]
    assert found.message.endswith("--metric to follow: size.")


def crashing_when(test, counter):
    return f"echo >>{counter}; test $(wc -l <{counter}) {test} && exit 1; {LETTERS['g']}"


def test_one_crash_among_the_pairs_does_not_hide_a_slowdown(project, tmp_path):
    commits = history(project, [crashing_when("-eq 4", tmp_path / "n"), "s"], STAGES + SPEED % "")
    assert search(project, commits[0]).culprit == commits[1]


def test_ends_that_cannot_be_timed_are_not_said_to_be_alike(project, tmp_path):
    commits = history(project, [crashing_when("-ge 2", tmp_path / "n"), "s"], STAGES + SPEED % "")
    with pytest.raises(InputError, match="cannot be timed"):
        search(project, commits[0])


def test_with_operators_it_also_names_the_operator(project):
    profile = "echo avg {}.00; echo op conv 8.000; echo op softmax {}.000"
    operators = "  operators: {pattern: 'op (?P<name>\\w+) (?P<value>\\S+)'}\n"
    scripts = [profile.format(8 + ms, ms) for ms in (2, 2, 4)]
    commits = history(project, scripts, STAGES + SPEED % "" + operators)
    found = search(project, commits[0])
    assert found.culprit == commits[2]
    assert "softmax 100%" in markdown(found)


def test_a_gain_is_no_slowdown_and_a_lower_rate_is_one(project):
    commits = history(project, "ssg", STAGES + SPEED % "")
    assert search(project, commits[0]).candidates == []
    write_manifest(project, STAGES + SPEED % ", better: higher")
    assert search(project, commits[0]).culprit == commits[2]


def test_a_metric_can_be_followed_through_commits_that_fail_a_check(project):
    commits = history(project, ["g", "b", "echo avg 12 wrong"], STAGES + SPEED % "")
    assert search(project, commits[0]).culprit == commits[1]
    assert search(project, commits[0], metric="ms").culprit == commits[2]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_search_goes_on_where_it_was(project, tmp_path, stop):
    scripts = [f"echo {n} >>{tmp_path}/ran; {LETTERS[each]}" for n, each in enumerate("gggbb")]
    scripts[3] = f"test -e {tmp_path}/go || sleep 5; {scripts[3]}"
    commits = history(project, scripts)
    words = [*MLBENCH, "bisect", "--good", commits[0], "--case", "test"]
    with subprocess.Popen(words, cwd=project, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if f"building {commits[3][:10]}" in line)
        process.send_signal(stop)
        assert process.wait(60) == (3 if stop == signal.SIGINT else -stop)
    write(tmp_path / "go", "")
    write(tmp_path / "ran", "")
    assert search(project, commits[0]).culprit == commits[3]
    assert set((tmp_path / "ran").read_text().split()) == {"2", "3"}


def test_a_lab_that_cannot_run_the_case_blames_no_commit(project):
    commits = history(project, "ggb", STAGES + "  device: {labels: absent}\n")
    with pytest.raises(LabFault, match="no device matches"):
        search(project, commits[0])


@pytest.mark.parametrize(
    ("letters", "options", "said"),
    [
        ("xb", {}, "at the good end: build: "),
        ("gx", {}, "at the bad end: build: "),
        ("gb", {"good": "HEAD", "bad": "HEAD~"}, "Swap"),
        ("gb", {"good": "v7"}, "names no commit"),
        ("gb", {"case": "tset"}, 'Did you mean "test"'),
        ("gg", {"metric": "ms"}, 'no metric "ms"'),
    ],
)
def test_a_question_that_has_no_answer_is_refused(project, letters, options, said):
    commits = history(project, letters)
    with pytest.raises(InputError, match=said):
        search(project, **{"good": commits[0]} | options)
