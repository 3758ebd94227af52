import random

import pytest
from mlbench.github.api.baseline import fetch_baseline
from mlbench.github.settings import Names, Publishing

from tests.github.job import case, result
from tests.github.standin import TOKEN

pytestmark = pytest.mark.usefixtures("job")
NAME = "mlbench-phones"


def stored(*ids):
    return {"results.json": result(*map(case, ids)).model_dump_json()}


def fetch(label="phones", token=TOKEN):
    return fetch_baseline("vision", Publishing(token, label))


def ids(baseline):
    assert baseline.result, baseline.absent
    return sorted(case.id for case in baseline.result.cases)


def test_the_latest_successful_run_on_the_base_branch_counts(github):
    github.add_artifact(github.add_run(), NAME, stored("older"))
    github.add_artifact(github.add_run(), NAME, stored("latest"))
    github.add_artifact(github.add_run(conclusion="failure"), NAME, stored("red"))
    github.add_artifact(github.add_run(head_branch="next"), NAME, stored("elsewhere"))
    github.add_artifact(github.add_run(id=4711), NAME, stored("this very run"))
    github.add_run()  # its job was skipped
    assert ids(fetch()) == ["latest"]


@pytest.mark.parametrize(
    "run",
    [
        {"event": "pull_request", "repository": "stranger/models"},
        {"event": "push", "repository": "stranger/models"},
        {"event": "pull_request_target"},
        {"event": "workflow_run"},
        {"event": "issue_comment"},
    ],
)
def test_a_run_that_may_have_tested_a_fork_is_never_the_baseline(github, run):
    github.add_artifact(github.add_run(), NAME, stored("ours"))
    github.add_artifact(github.add_run(**run), NAME, stored("theirs"))
    assert ids(fetch()) == ["ours"]


def test_a_page_of_runs_from_forks_does_not_hide_the_baseline(github):
    github.add_artifact(github.add_run(), NAME, stored("ours"))
    for _ in range(120):
        github.add_run(event="pull_request", repository="stranger/models")
    assert ids(fetch()) == ["ours"]


def test_the_token_does_not_follow_the_redirect(github):
    github.add_artifact(github.add_run(), NAME, stored("infer"))
    assert ids(fetch()) == ["infer"]
    assert [TOKEN in repr(request) for request in github.downloads] == [False]


def test_all_shards_make_one_baseline_and_a_second_attempt_wins(github):
    run = github.add_run()
    for shard, id in ((1, "a"), (2, "first attempt"), (2, "b")):
        github.add_artifact(run, Names("phones").artifact((shard, 2)), stored("build", id))
    assert ids(fetch()) == ["a", "b", "build"]


def test_a_merged_artifact_spares_the_shards(github):
    run = github.add_run()
    github.add_artifact(run, Names("phones").artifact((1, 2)), stored("a"))
    github.add_artifact(run, NAME, stored("a", "b"))
    assert (ids(fetch()), len(github.downloads)) == (["a", "b"], 1)


def test_each_job_of_a_matrix_gets_its_own(github):
    run, labels = github.add_run(), ["t (n=1)", "t (n=1.)", "t (n=10)", "t (n=一)", "t (n=二)", "t"]
    for label in labels:
        github.add_artifact(run, Names(label).artifact(), stored(label))
    assert [ids(fetch(label)) for label in labels] == [[label] for label in labels]


def test_another_workflow_with_the_same_label_can_supply_it(github):
    github.add_artifact(github.add_run("nightly.yml"), NAME, stored("nightly"))
    assert ids(fetch()) == ["nightly"]


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_pulled_files_are_downloaded_only_when_the_storage_insists(github, knows_ranges):
    dump = random.Random(1).randbytes(10 << 20)
    github.add_artifact(github.add_run(), NAME, {"a": dump} | stored("infer") | {"b": dump})
    github.knows_ranges = knows_ranges
    assert ids(fetch()) == ["infer"]
    assert (github.downloaded_bytes < 4 << 20) == knows_ranges


def test_a_first_ever_run_says_so():
    assert (fetch().result, fetch().absent) == (None, "no run on main has succeeded yet.")


def test_a_new_job_names_the_artifact_that_it_looked_for(github):
    github.add_artifact(github.add_run(), "mlbench-phones-old", stored("infer"))
    assert fetch().absent == f"no recent successful run on main has the artifact {NAME}."


@pytest.mark.parametrize("listed_as_expired", [True, False])
def test_an_expired_artifact_is_said_plainly(github, listed_as_expired):
    github.add_artifact(github.add_run(), NAME, stored("infer"), expired=listed_as_expired)
    github.fail("/zip", 410)
    assert fetch().absent == "the artifact of run 100 on main has expired."


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (b"<html>", "not a whole zip file"),
        ({"junit.xml": ""}, "holds no results.json"),
        ({"results.json": '{"version": 2}'}, "not one that this release can read"),
    ],
)
def test_a_broken_artifact_is_no_baseline(github, files, reason):
    github.add_artifact(github.add_run(), NAME, files)
    assert reason in fetch().absent


def test_trouble_at_the_storage_is_retried_and_never_shows_the_signature(github):
    github.add_artifact(github.add_run(), NAME, stored("infer"))
    github.fail("/storage/", 503)
    assert ids(fetch()) == ["infer"]
    github.fail("/storage/", 403, times=10)
    assert fetch().absent.endswith("cannot be read: its storage answered 403.")


def test_a_missing_permission_or_token_is_named(github):
    github.denied = {"actions"}
    assert "`actions: read`" in fetch().absent
    assert "token" in fetch(token="").absent
