"""An excuse covers what a program did, and never a program that did not run or was not judged."""

import sys

import pytest

from tests.runner.in_process import run_here
from tests.support import write

NEVER_START = {
    "missing": "./absent",
    "syntax": "if then fi (",
    "bash-syntax": "bash -c 'if then fi ('",
    "no-script": "sh absent.sh",
    "no-folder": "cd absent",
    "unset": "set -u; echo $SURELY_UNSET",
    "mksh-unset": "echo '/system/bin/sh: MODEL: parameter null or not set'; exit 1",
    "not-executable": "touch tool; ./tool",
    "no-python-file": f"{sys.executable} -S absent.py",
    "no-python-module": f"{sys.executable} -Sc 'import absent'",
    "android-linker": """echo 'CANNOT LINK EXECUTABLE: cannot locate symbol "f"'; exit 1""",
}


def stage(script, keys):
    return f"a:\n  run: |\n    {script}\n" + "".join(f"  {key}\n" for key in keys)


@pytest.mark.parametrize("script", NEVER_START.values(), ids=NEVER_START)
def test_no_excuse_covers_a_program_that_never_started(tmp_path, script):
    code = run_here(tmp_path, stage(script, []))["a"].exit_code
    for excuse in ("expect_failure: a bug", f"ok_exit_codes: {code}", f"skip_exit_code: {code}"):
        case = run_here(tmp_path, stage(script, [excuse]))["a"]
        assert (case.status, "did not start" in case.cause.details[-1]) == ("failed", True), excuse


@pytest.mark.parametrize(
    ("script", "key"),
    [
        ("echo 'sh: 1: optional-tool: not found'", "ok_exit_codes: [0, 127]"),
        ("echo 'ImportError: no GPU plug-in'", "ok_exit_codes: [0, 1]"),
        ("echo 'net.param: syntax error'; exit 2", "ok_exit_codes: 2"),
        ("echo 'ImportError: no GPU plug-in'; kill -SEGV $$", "expect_failure: a bug"),
        ("exit 139", "expect_failure: a bug\n  checks: [{junit: {file: report.xml}}]"),
        ("sleep 9", "expect_failure: a bug\n  timeout: 0.05"),
    ],
)
def test_a_program_that_did_run_is_still_excused(tmp_path, script, key):
    assert run_here(tmp_path, stage(script, [key]))["a"].status == "passed"


def test_a_timeout_is_no_allowed_exit(tmp_path):
    keys = ["timeout: 0.05", f"ok_exit_codes: {list(range(256))}"]
    assert run_here(tmp_path, stage("sleep 9", keys))["a"].cause.code == "timeout"


def test_an_expected_failure_does_not_cover_what_was_never_judged(tmp_path):
    (tmp_path / "pointer.npy").write_text("version https://git-lfs.github.com/spec/v1\n")
    cases = run_here(
        tmp_path,
        """
        make: {run: touch other, pull: other}
        push: {<<: &known {expect_failure: a bug, run: echo 1 >a.txt}, needs: make,
               push: "${{ needs.make.dir }}/model"}
        unreadable: {<<: *known, checks: [{tensors: {expected: pointer.npy, actual: a.txt}}]}
        absent: {<<: *known, needs: make,
                 checks: [{tensors: {expected: "${{ needs.make.dir }}/a.txt", actual: a.txt}}]}
        second: {<<: *known, checks: [{log: {contains: OK}},
                                      {tensors: {expected: pointer.npy, actual: a.txt}}]}
        metric: {<<: *known, metrics: {t: {pattern: 'avg (.+)', max: 1}}}
        unwritten: {<<: *known, checks: [{json: {file: b.json, query: a}}]}
        misnamed: {<<: *known, checks: [{tensors: {expected: mlbench.yml, actual: b.txt}}]}
        pull: {<<: *known, pull: b.txt}
        quiet: {<<: *known, run: exit 127}
        report: {<<: *known, run: exit 127, checks: [{junit: {file: report.xml}}]}
        """,
    )
    assert [key for key, case in cases.items() if case.status != "failed"] == ["make"]


def test_contains_must_fit_every_failing_check_and_gate(tmp_path):
    cases = run_here(
        tmp_path,
        """
        one: &one
          run: echo overflow leak avg 9
          expect_failure: {reason: a bug, contains: '"overflow"'}
          checks: [{log: {absent: overflow}}]
        two: {<<: *one, checks: [{log: {absent: overflow}}, {log: {absent: leak}}]}
        gates:
          run: echo avg 9
          expect_failure: {reason: slow, contains: "first:"}
          metrics: {first: &late {pattern: 'avg (.+)', max: 1}, second: *late}
        """,
    )
    assert [case.status for case in cases.values()] == ["passed", "failed", "failed"]
    assert '"leak"' in cases["two"].message


@pytest.mark.parametrize(
    ("base", "candidate", "expected", "status"),
    [
        (77, 1, "", "failed"),
        (1, 77, "", "failed"),
        (77, 0, "", "skipped"),
        (0, 77, "", "skipped"),
        (1, 0, "a bug", "failed"),
        (127, 1, "a bug", "failed"),
        (1, 1, "a bug", "passed"),
        (0, 1, "a bug", "passed"),
    ],
)
def test_the_order_of_a_pair_decides_nothing(tmp_path, base, candidate, expected, status):
    stages = f"""
        a:
          matrix: {{n: {list(range(8))}}}
          paired: {{base: {{code: {base}}}, candidate: {{code: {candidate}}}}}
          run: exit ${{{{ variant.code }}}}
          skip_exit_code: 77
          expect_failure: "{expected}"
          metrics: {{t: {{wall_time: true}}}}
    """
    assert {case.status for case in run_here(tmp_path, stages).values()} == {status}


def test_a_red_need_blocks_even_when_another_was_skipped_first(tmp_path):
    stages = "off: {run: x, skip: later}\nbad: {run: 'false'}\nboth: {run: x, needs: [off, bad]}"
    case = run_here(tmp_path, stages)["both"]
    assert (case.blocked, case.message) == (True, "it needs bad, which failed.")


SUITE = "echo '<testsuite><testcase name=\"t\">%s</testcase></testsuite>' >out/r.xml"
TENSORS = "tensors: {expected: golden, actual: out}"


@pytest.mark.parametrize(
    ("check", "nothing_to_judge", "wrong"),
    [
        ("junit: out/r.xml", SUITE % "<skipped/>", SUITE % "<failure/>"),
        ("junit: out/r.xml", "echo '<testsuite' >out/r.xml", SUITE % "<error/>"),
        ("json: {file: out/a.json, query: a}", "echo '{' >out/a.json", "echo '{}' >out/a.json"),
        (TENSORS, "echo 1 | tee out/x.txt >out/y.txt", "echo 2 | tee out/a.txt >out/b.txt"),
        (TENSORS, "echo 1 >out/a.txt; : >out/b.txt", "echo 2 >out/a.txt; : >out/b.txt"),
        ("load-and-run: {expect: dynamic}", "true", "echo '=== finished test #0: time=1ms'"),
        ("load-and-run: {}", "true", "exit 1"),
        ("benchmark-train: {}", "true", "exit 1"),
        ("instrumentation: {}", "true", "echo 'INSTRUMENTATION_RESULT: shortMsg=Process crashed.'"),
        ("valgrind: {}", ": >valgrind.log", "echo '==1== ERROR SUMMARY: 1 errors' >valgrind.log"),
    ],
)
def test_only_a_check_that_judged_something_is_excused(tmp_path, check, nothing_to_judge, wrong):
    for name in "ab":
        write(tmp_path / f"golden/{name}.txt", "1")
    keys = ["expect_failure: a bug", f"checks: [{{{check}}}]"]
    red, excused = (
        run_here(tmp_path, stage(f"mkdir out; {script}", keys))["a"]
        for script in (nothing_to_judge, wrong)
    )
    assert (red.status, excused.status) == ("failed", "passed")
    assert "was not judged" in red.cause.details[-1]
