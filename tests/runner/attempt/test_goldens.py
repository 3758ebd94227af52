"""Golden files change only once the whole case is otherwise green."""

import pytest
from mlbench import Check, CheckResult
from mlbench.checks.check import CHECKS

from tests.runner.in_process import run_here
from tests.support import write

TENSORS = "{tensors: {expected: golden, actual: out}}"
WRITES = "mkdir out; echo 9.5 >out/a.txt; echo avg 20"
COUNTS = "echo >>${{ root }}/n; n=$(wc -l <${{ root }}/n)"
OLD = {"a.txt": "1.5", "b.txt": "2.5"}


@pytest.fixture
def update(tmp_path):
    for name, text in OLD.items():
        write(tmp_path / "golden" / name, text)

    def run(stages):
        cases = run_here(tmp_path, stages, update_expected=True, jobs=1)
        files = {path.name: path.read_text().strip() for path in (tmp_path / "golden").iterdir()}
        return list(cases.values())[-1], files

    return run


@pytest.mark.parametrize(
    ("then", "keys", "status"),
    [
        ("", f"checks: [{TENSORS}, {{log: {{contains: OK}}}}]", "failed"),
        ("", f"checks: [{TENSORS}, {{tensors: {{expected: other, actual: none}}}}]", "failed"),
        ("", f"checks: [{TENSORS}], pull: absent", "failed"),
        ("", f"checks: [{TENSORS}], metrics: {{t: {{pattern: 'avg (.+)', max: 9}}}}", "failed"),
        ("[ $n = 1 ]", f"checks: [{TENSORS}], repeat: 2", "failed"),
        ("echo $n >out/a.txt", f"checks: [{TENSORS}], repeat: 2", "failed"),
        ("[ $n = 1 ] || exit 77", f"checks: [{TENSORS}], repeat: 2, skip_exit_code: 77", "skipped"),
    ],
    ids=["later check", "second golden", "pull", "gate", "later run", "unsteady", "late skip"],
)
def test_a_case_that_is_not_green_writes_nothing(update, then, keys, status):
    case, files = update(f'a: {{run: "{COUNTS}; {WRITES}; {then}", {keys}}}')
    assert (case.status, files) == (status, OLD)
    assert ".drafts" not in case.model_dump_json(include={"message", "cause"})


def test_a_paired_case_writes_whichever_side_runs_first(update):
    case, files = update(f"""
        a:
          paired: {{base: {{}}, candidate: {{}}, max_pairs: 2}}
          run: {WRITES}
          checks: [{TENSORS}]
          metrics: {{t: {{pattern: 'avg (.+)'}}}}
    """)
    assert (case.status, files) == ("passed", {"a.txt": "9.5"})
    assert [check.message for check in case.checks] == ["updated 2 files of golden"]


def test_a_golden_file_that_an_earlier_case_settled_keeps_the_others_unwritten(update, tmp_path):
    case, files = update(f"""
        a: {{run: echo 1 >x.txt, checks: [&shared {{tensors: {{expected: x.txt, actual: x.txt}}}}]}}
        b: {{run: "{WRITES}; echo 2 >x.txt", needs: a, checks: [{TENSORS}, *shared]}}
    """)
    assert (case.status, files, (tmp_path / "x.txt").read_text()) == ("failed", OLD, "1\n")


def test_what_one_run_settled_does_not_bind_the_next_in_the_same_process(update):
    update(f'a: {{run: "{WRITES}", checks: [{TENSORS}]}}')
    case, files = update(f'a: {{run: "{WRITES}; echo 3 >out/a.txt", checks: [{TENSORS}]}}')
    assert (case.status, files) == ("passed", {"a.txt": "3"})


def test_another_stages_output_is_no_golden_file_even_in_a_draft(update):
    case, _ = update("""
        a: {run: echo 1 >x.txt, pull: x.txt}
        b:
          run: echo 2 >x.txt
          needs: a
          repeat: 2
          checks: [{tensors: {expected: "${{ needs.a.dir }}/x.txt", actual: x.txt}}]
    """)
    assert (case.status, case.message[:10]) == ("failed", "run 1 of 2")


class Snapshot(Check):
    def run(self, context):
        stored, seen = context.root / "golden/b.txt", context.log.tail(99).split()[-1]
        if context.update_expected:
            stored.write_text(seen)
        return CheckResult(status="passed" if stored.read_text() == seen else "failed", message="")


@pytest.mark.parametrize(
    ("then", "other", "status", "stored"),
    [
        ("", "{log: {contains: avg}}", "passed", "20"),
        ("", "{log: {contains: OK}}", "failed", "2.5"),
        ("echo $n", TENSORS, "failed", "1"),
    ],
)
def test_a_plug_ins_check_updates_last_and_judges_every_run(
    update, monkeypatch, then, other, status, stored
):
    monkeypatch.setitem(CHECKS.built_in, "snapshot", "")
    monkeypatch.setitem(CHECKS._loaded, "snapshot", Snapshot)
    monkeypatch.setattr(Snapshot, "__module__", "plug_in")
    keys = f"repeat: 2, checks: [{{snapshot: {{}}}}, {other}]"
    case, files = update(f'a: {{run: "{COUNTS}; {WRITES}; {then}", {keys}}}')
    assert (case.status, files) == (status, OLD | {"b.txt": stored})


@pytest.mark.parametrize("first_updates", [True, False])
@pytest.mark.parametrize("paths", ["golden, actual: out", "./golden/a.txt, actual: out/a.txt"])
def test_a_rerun_cannot_rewrite_what_a_kept_case_passed_against(tmp_path, paths, first_updates):
    write(tmp_path / "golden/a.txt", "9.5")
    write(tmp_path / "own/a.txt", "9.5")
    late = "test -e ${{ root }}/go; mkdir out; echo 3.5 >out/a.txt"
    stages = (
        f'a: {{run: "{WRITES}", checks: [{TENSORS}]}}\n'
        f'b: {{run: "{late}", checks: [{{tensors: {{expected: {paths}}}}}]}}\n'
        f'c: {{run: "{WRITES}", checks: [{{tensors: {{expected: own, actual: out}}}}]}}\n'
    )
    run_here(tmp_path, stages, update_expected=first_updates, jobs=1)
    (tmp_path / "go").touch()
    cases = run_here(tmp_path, stages, update_expected=True, rerun_failed=True, jobs=1)
    golden = (tmp_path / "golden/a.txt").read_text().strip()
    passed = [name for name in "ab" if cases[name].status == "passed"]
    assert passed == [{"9.5": "a", "3.5": "b"}[golden]]
    assert len(cases["c"].attempts) == 1
