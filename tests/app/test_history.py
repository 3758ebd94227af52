import json

import pytest
from click.testing import CliRunner
from lxml import html
from mlbench.app.history import in_light_of, read_history
from mlbench.app.request import Request
from mlbench.app.run import run_request
from mlbench.cli.main import cli
from mlbench.metrics.history.runs import History
from mlbench.results.run import Attempt, Quarantine, Shard
from mlbench.results.store import read_results, write_results

from tests.earlier_runs import case, commit_of, hour, run, store
from tests.histories import commit
from tests.support import mlbench, write

SLOWER = [run(n, case(20 + n % 3 / 10 + 2 * (n >= 12))) for n in range(20)]


def history_command(*arguments):
    done = CliRunner().invoke(cli, ["history", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def test_the_command_names_the_first_commit_after_a_step(tmp_path):
    folder = store(tmp_path / "runs", reversed(SLOWER))
    [step] = json.loads(history_command(folder, "--json").stdout)["steps"]
    assert (step["case"], step["metric"], step["commit"]) == ("infer", "ms", commit_of(12))
    assert (step["ratio"], step["previous_commit"]) == (pytest.approx(1.1, abs=0.01), commit_of(11))
    said = history_command(folder).stdout
    assert "1 step among 1 metric over 20 runs." in said
    assert commit_of(12)[:10] in said


def test_names_stay_text_in_the_page_and_on_the_console(tmp_path):
    name = '<script>alert(1)</script>"\x1b[2J\n::error::x'
    runs = [run(n, case(20 + 5 * (n > 5), id=name, model=name, handset=name)) for n in range(12)]
    said = history_command(store(tmp_path / "runs", runs), "--html", tmp_path / "new/h.html").stdout
    page = html.parse(tmp_path / "new/h.html").getroot()
    assert (page.xpath("//script"), len(page.xpath("//svg//*[@class='jump']"))) == ([], 1)
    assert "<script>alert(1)" in page.xpath("string(//td)")
    assert "\x1b" not in said
    assert "\n::error" not in said


def test_flaky_cases_and_sick_devices_get_their_rates(tmp_path):
    lost = [Attempt(device="phone-B", status="error"), Attempt(device="phone-A", status="passed")]
    runs = [
        run(0, case(flaky=True)),
        run(1, case(status="failed")),
        run(2, case(attempts=lost), commit=commit_of(1)),
        run(3, case(status="failed")),
        run(4, case(status="error", handset="B"), cancelled=True),
        run(5, case(handset="B"), quarantined=[Quarantine(device="phone-B", reason="odd")]),
    ]
    found = json.loads(history_command(store(tmp_path, runs), "--json").stdout)
    assert found["flaky"] == [{"case": "infer", "flaky": 2, "runs": 5, "rate": 0.4}]
    assert found["devices"] == [
        {"device": "phone-B", "errors": 1, "attempts": 2, "quarantines": 1, "rate": 0.5}
    ]
    now = in_light_of(run(9, case(status="failed", attempts=lost)), read_history(tmp_path))
    assert now.cases[0].warnings == [
        "before this run it was flaky in 2 of 5 runs (40.0%).",
        "before this run phone-B had lab faults in 1 of 2 attempts (50.0%), quarantined in 1 run.",
    ]


def test_each_run_counts_once_however_it_was_saved(tmp_path):
    shard = Shard(index=1, count=2, plan_digest="", planned=[])
    write_results(SLOWER[0], tmp_path / "out")
    write_results(SLOWER[0], tmp_path, "copy.json")
    write_results(SLOWER[5], tmp_path / "out/cases/infer/files")
    write_results(run(0, case(1), shard=shard, started=hour(1)), tmp_path / "merged-already")
    write_results(run(3, case(1), shard=shard), tmp_path / "2026/lone-shard")
    for number, encoding in ((1, "utf-16"), (2, "utf-8-sig")):
        (tmp_path / f"{number}.json").write_text(SLOWER[number].model_dump_json(), encoding)
    write(tmp_path / "cut.json", SLOWER[4].model_dump_json()[:99])
    write(tmp_path / "package.json", '{"name": "other"}')
    history = read_history(tmp_path)
    assert [each.commit for each in history.ordered] == list(map(commit_of, range(4)))
    assert ["cut.json" in history.unread[0], "package.json" in history.unread[1]] == [True, True]


def test_a_folder_without_results_is_refused(tmp_path):
    write(tmp_path / "a.json", "[]")
    done = mlbench("history", tmp_path)
    assert (done.returncode, "holds no results" in done.stderr) == (2, True)


def test_git_orders_commits_that_were_made_in_one_second(tmp_path):
    commits = [commit(tmp_path / "clone", message=str(number)) for number in range(3)]
    runs = [run(-n, case(1), commit=each, committed=hour(0)) for n, each in enumerate(commits)]
    history = read_history(store(tmp_path / "runs", runs), tmp_path / "clone")
    assert [each.commit for each in history.ordered] == commits


@pytest.mark.parametrize(
    ("earlier", "now", "since"),
    [
        (["failed", "passed"], "failed", "new"),
        (["passed", "failed"], "failed", "base"),
        (["failed", "skipped", "error"], "failed", "base"),
        (["passed", "error"], "failed", "new"),
        (["passed", "error"], "error", "base"),
        (["skipped"], "failed", "new"),
        (["failed"], "passed", None),
        ([], "failed", None),
    ],
)
def test_the_latest_run_that_judged_a_case_says_whether_it_is_new(earlier, now, since):
    history = History(run(n, case(status=status)) for n, status in enumerate(earlier))
    result = in_light_of(run(9, case(status=now)), history)
    assert (result.cases[0].since, result.cases[0].status, result.status) == (since, now, now)


def test_neither_a_later_commit_nor_another_run_of_this_one_is_the_base():
    red = case(status="failed")
    history = History([run(0, case()), run(1, red), run(2, red)])
    again = run(3, red, commit=commit_of(1))
    assert in_light_of(again, history).cases[0].since == "new"


@pytest.mark.parametrize(("chosen", "since"), [(True, "new"), (False, "base")])
def test_the_history_knows_better_than_a_baseline_that_nobody_chose(chosen, since):
    red = case(status="failed")
    result = in_light_of(run(2, red), History([run(1, red)]), run(0, case()), chosen)
    assert result.cases[0].since == since


def test_a_metric_gets_the_steps_on_its_own_model():
    cases = case(22), case(22, id="infer@b", origin="infer", model="Other")
    own, other = in_light_of(run(30, *cases), History(SLOWER)).cases
    assert [step.commit for step in own.metrics[0].steps] == [commit_of(12)]
    assert other.metrics[0].steps == []


@pytest.mark.parametrize("option", ["baseline", "history"])
def test_new_and_old_failures_both_stay_red(tmp_path, option):
    def run_with(code, out, **options):
        stages = {"old": {"run": "exit 1"}, "fresh": {"run": f"exit {code}"}}
        manifest = write(tmp_path / "mlbench.yml", json.dumps({"version": 1, "stages": stages}))
        return run_request(Request(manifest, out=tmp_path / out, **options)).out

    before = run_with(0, "earlier/1")
    given = {"baseline": str(before), "history": before.parent}[option]
    out = run_with(2, "out", **{option: given})
    result = read_results(out)
    assert {c.id: (c.status, c.since) for c in result.cases} == {
        "old": ("failed", "base"),
        "fresh": ("failed", "new"),
    }
    summary = (out / "summary.md").read_text()
    assert summary.index("fresh") < summary.index("old")
