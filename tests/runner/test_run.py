import json
import shlex

import pytest

from tests.running import files_of, run
from tests.support import cases_of, mlbench, write


def test_each_way_to_end_gets_its_status_and_cause(tmp_path):
    done = run(
        tmp_path,
        """
        ok: {run: "true"}
        exits: {run: "echo about to; exit 7"}
        stops-at-first: {run: "false\\ntrue"}
        pipe: {run: "false | cat"}
        slow: {run: sleep 30, timeout: 0.2}
        check: {run: echo no, checks: [{log: {contains: yes}}, {files: {glob: a}}]}
        no-pull: {run: "true", pull: out}
        allowed: {run: exit 3, ok_exit_codes: [0, 3]}
        opts-out: {run: "echo no GPU; exit 77", skip_exit_code: 77, pull: out}
        left: {run: "false", skip: not today}
        after-red: {needs: exits, run: "true"}
        after-that: {needs: after-red, run: "true"}
        after-skip: {needs: left, run: "true"}
        nowhere: {device: pixel, run: "true"}
        maybe: {device: {kind: ssh, optional: true}, run: "true"}
        """,
        "--lab",
        empty_lab(tmp_path),
    )
    found = {
        key: (case["status"], (case["cause"] or {}).get("code") or case["blocked"])
        for key, case in done.cases.items()
    }
    assert found == {
        "ok": ("passed", False),
        "exits": ("failed", "exit"),
        "stops-at-first": ("failed", "exit"),
        "pipe": ("failed", "exit"),
        "slow": ("failed", "timeout"),
        "check": ("failed", "check"),
        "no-pull": ("failed", "nothing-to-pull"),
        "allowed": ("passed", False),
        "opts-out": ("skipped", False),
        "left": ("skipped", False),
        "after-red": ("skipped", True),
        "after-that": ("skipped", True),
        "after-skip": ("skipped", False),
        "nowhere": ("error", "no-device"),
        "maybe": ("skipped", False),
    }
    assert done.returncode == 1
    assert all(case["message"] for case in done.cases.values() if case["status"] != "passed")
    assert done.cases["opts-out"]["message"].endswith("no GPU")
    assert [check["status"] for check in done.cases["check"]["checks"]] == ["failed", "failed"]
    assert done.cases["check"]["place"] == {"file": "mlbench.yml", "line": 8, "column": 34}


def empty_lab(folder):
    (folder / "lab.yml").write_text("version: 1\ndevices: {}\n")
    return "lab.yml"


def test_a_lab_error_alone_exits_3_and_a_run_of_skips_exits_0(tmp_path):
    assert run(tmp_path, "a: {device: {kind: ssh}, run: x}\nb: {run: 'true'}").returncode == 3
    done = run(tmp_path, "a: {skip: later, run: x}")
    results = json.loads((tmp_path / "mlbench-results/results.json").read_text())
    assert (done.returncode, results["status"]) == (0, "skipped")
    assert "nothing ran" in done.stdout


def test_files_flow_from_stage_to_stage(tmp_path):
    (tmp_path / "tool").write_text('#!/bin/sh\necho "$1" > out.txt\n')
    (tmp_path / "tool").chmod(0o755)
    done = run(
        tmp_path,
        """
        make:
          matrix: {m: [a, "b $(id)\\n'\\"模"]}
          push: [{from: tool, to: bin/renamed}, {from: absent, optional: true}]
          run: bin/renamed ${{ matrix.m }}; touch checked-only
          pull: out.txt
          checks: [{files: {glob: checked-only}}]
        one:
          needs: make
          matrix: {m: [a]}
          push: {from: "${{ needs.make.dir }}/*.txt", to: in/}
          run: cat in/out.txt
          checks: [{log: {matches: '^a$'}}]
        all:
          needs: make
          push: ${{ needs.make.dirs }}
          run: cat make/*/out.txt > both
          pull: both
        """,
    )
    assert done.returncode == 0, done.stdout
    assert (files_of(tmp_path, done.cases["all"]) / "both").read_text() == "a\nb $(id)\n'\"模\n"
    assert [path.name for path in files_of(tmp_path, done.cases["make[m=a]"]).iterdir()] == [
        "out.txt"
    ]


def test_a_failed_case_keeps_what_it_pulls_and_both_streams(tmp_path):
    script = "printf 'half'; sleep 0.1; echo err >&2; sleep 0.1; echo line; touch core; exit 1"
    case = run(tmp_path, f'a: {{run: "{script}", pull: [core, more]}}').cases["a"]
    folder = files_of(tmp_path, case).parent
    assert (folder / "files/core").exists()
    assert [(folder / name).read_text() for name in ("log.txt", "stdout.txt", "stderr.txt")] == [
        "err\nhalfline\n",
        "halfline\n",
        "err\n",
    ]


def test_no_stage_waits_for_a_whole_earlier_stage(tmp_path):
    done = run(
        tmp_path,
        """
        first:
          matrix: {m: [slow, quick]}
          run: test ${{ matrix.m }} = quick || until test -e ${{ root }}/go; do sleep 0.05; done
          timeout: 20
        second:
          needs: first
          matrix: {m: [slow, quick]}
          run: touch ${{ root }}/go
        """,
        "--jobs=2",
    )
    assert set(done.statuses.values()) == {"passed"}


def test_jobs_bounds_the_host_and_a_timed_case_has_it_alone(tmp_path):
    done = run(
        tmp_path,
        """
        plain:
          matrix: {n: [1, 2, 3, 4]}
          run: &count |
            cd ${{ root }}; mkdir -p now; touch now/$$; sleep 0.15; ls now | wc -l; rm now/$$
        timed: {run: *count, matrix: {n: [1, 2]}, metrics: {t: {wall_time: true}}}
        more: {run: *count, matrix: {n: [1, 2]}}
        """,
        "--jobs=3",
    )
    seen = {key: int(case["log_head"]) for key, case in done.cases.items()}
    assert 2 <= max(seen.values()) <= 3
    assert seen["timed[n=1]"] == seen["timed[n=2]"] == 1


def test_repeat_clears_outputs_checks_each_run_and_ends_at_the_first_failure(tmp_path):
    (tmp_path / "input").write_text("pure\n")
    done = run(
        tmp_path,
        """
        a:
          push: input
          repeat: 5
          run: |
            test ! -e out; grep -qx pure input; echo spoilt > input
            echo >> ${{ root }}/count; wc -l < ${{ root }}/count > out
          pull: out
          checks: [{json: {file: out, max: 2}}]
        """,
    )
    assert done.cases["a"]["message"].startswith("run 3 of 5: out: @ is 3")
    assert (files_of(tmp_path, done.cases["a"]) / "out").read_text().strip() == "3"


def test_only_a_stage_that_asks_is_retried_and_its_pass_is_flaky(tmp_path):
    done = run(
        tmp_path,
        """
        asks: {retries: 2, run: "test -e ${{ root }}/a || { touch ${{ root }}/a; exit 1; }"}
        plain: {run: "test -e ${{ root }}/b || { touch ${{ root }}/b; exit 1; }"}
        hopeless: {retries: 1, run: "false"}
        """,
    )
    found = {
        key: ([attempt["status"] for attempt in case["attempts"]], case["flaky"])
        for key, case in done.cases.items()
    }
    assert found == {
        "asks": (["failed", "passed"], True),
        "plain": (["failed"], False),
        "hopeless": (["failed", "failed"], False),
    }
    assert (files_of(tmp_path, done.cases["asks"]).parent / "log.attempt1.txt").exists()


def test_an_expected_failure_covers_only_that_failure(tmp_path):
    done = run(
        tmp_path,
        """
        known: {run: exit 4, expect_failure: {reason: a bug, contains: code 4}}
        other: {run: exit 5, expect_failure: {reason: a bug, contains: code 4}}
        absent: {run: ./nothing, expect_failure: a bug}
        named: {run: ./nothing, expect_failure: {reason: a bug, contains: not found}}
        mended: {run: "true", expect_failure: a bug}
        lab: {device: {kind: ssh}, run: "true", expect_failure: a bug}
        """,
    )
    assert done.statuses == {
        "known": "passed",
        "other": "failed",
        "absent": "failed",
        "named": "passed",
        "mended": "failed",
        "lab": "error",
    }
    assert done.cases["known"]["expected_failure"] == "a bug"


def test_a_case_that_is_known_to_fail_never_updates_its_expected_file(tmp_path):
    (tmp_path / "y.txt").write_text("1.5\n")
    stages = """
        known:
          run: echo 9.5 > y.txt
          expect_failure: a bug
          checks: [{tensors: {expected: y.txt, actual: y.txt}}]
    """
    done = run(tmp_path, stages, "--update-expected")
    assert (done.returncode, (tmp_path / "y.txt").read_text()) == (0, "1.5\n")


def test_a_device_plug_in_that_breaks_down_costs_its_case_and_hangs_no_run(tmp_path):
    write(
        tmp_path / "sitecustomize.py",
        """
        from mlbench.devices.host.workspace import HostWorkspace
        HostWorkspace.remove = lambda self: {}[self.path] if "bad" in self.path[-3:] else None
        """,
    )
    stages = "bad: {run: 'true'}\ngood: {run: 'true'}"
    done = run(tmp_path, stages, "--jobs=1", env={"PYTHONPATH": str(tmp_path)})
    assert done.statuses == {"bad": "error", "good": "passed"}
    assert "KeyError" in done.cases["bad"]["message"]


def test_fail_fast_stops_what_runs_and_skips_the_rest(tmp_path):
    stages = "long: {run: sleep 60}\nbad: {run: 'false'}\nlater: {run: 'touch ${{ root }}/ran'}"
    done = run(tmp_path, stages, "--fail-fast", "--jobs=2", timeout=30)
    assert done.statuses == {"long": "skipped", "bad": "failed", "later": "skipped"}
    assert (done.returncode, (tmp_path / "ran").exists()) == (1, False)


def test_the_printed_command_runs_that_case_alone(tmp_path):
    stages = """
        infer: {run: "false"}
        infer-more: {run: "false", matrix: {m: ["it's", b]}}
        pre-infer-more: {run: "false", matrix: {m: [b]}}
        """
    for key, case in run(tmp_path, stages, "--set", "v=a b", head="vars: {v: 1}\n").cases.items():
        words = shlex.split(case["again"])
        assert words[:4] == ["mlbench", "run", "--set", "v=a b"]
        listed = json.loads(mlbench("plan", "--json", *words[2:], cwd=tmp_path).stdout)
        assert [each["id"] for each in listed["cases"]] == [key]


def test_rerun_failed_repeats_the_red_and_what_they_blocked(tmp_path):
    stages = """
        good: {run: "true"}
        bad: {run: "test -e ${{ root }}/mended"}
        blocked: {needs: bad, run: "true"}
        left: {skip: never, run: "true"}
        """
    run(tmp_path, stages)
    (tmp_path / "mended").touch()
    assert run(tmp_path, stages, "--rerun-failed").statuses == {
        "good": "passed",
        "bad": "passed",
        "blocked": "passed",
        "left": "skipped",
    }
    done = mlbench("run", "--rerun-failed", cwd=tmp_path)
    assert (done.returncode, "Nothing is red" in done.stdout) == (0, True)
    assert [len(case["attempts"]) for case in cases_of(tmp_path).values()] == [1, 2, 1, 0]


def test_only_the_selected_cases_need_their_files_and_variables(tmp_path):
    stages = "a: {run: 'true'}\nb: {push: gone, run: 'x ${{ env.SURELY_UNSET }}'}"
    assert run(tmp_path, stages, "-k", "a").statuses == {"a": "passed"}
    done = run(tmp_path, stages)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 2)


def test_a_token_reaches_no_stage_and_no_file(tmp_path):
    token = "ghs_" + "s3cr3t" * 6
    (tmp_path / "leak").write_text(token)
    done = run(
        tmp_path,
        """
        a:
          push: leak
          run: |
            env > env.txt; ! grep -f leak env.txt || exit 9
            head -c 9 leak; sleep 0.1; tail -c +10 leak; echo; cp leak out; cat leak >&2; exit 1
          pull: [out, env.txt]
        """,
        env={"GITHUB_TOKEN": token, "RENAMED": token},
    )
    assert done.cases["a"]["exit_code"] == 1
    written = [path for path in (tmp_path / "mlbench-results").rglob("*") if path.is_file()]
    assert not [path for path in written if token.encode() in path.read_bytes()]
    assert token not in done.stdout + done.stderr


def test_a_file_name_that_is_not_utf8_loses_no_result(tmp_path):
    done = run(tmp_path, "a: {run: \"touch $(printf 'x\\\\377')\", checks: [{files: {glob: y}}]}")
    assert done.statuses == {"a": "failed"}


def test_a_script_can_say_that_its_device_lacks_something(tmp_path):
    stages = """
    says:
      matrix: {n: [1, 2, 3, 4]}
      run: echo "the device lacks perf. Install it."; exit 78
    only-code: {run: exit 78}
    only-words: {run: echo "the device lacks perf."; exit 1}
    long-ago: {run: echo "the device lacks perf."; seq 10; exit 78}
    later: {run: "true"}
    """
    cases = run(tmp_path, stages, "--jobs=1").cases
    statuses = [case["status"] for case in cases.values()]
    assert statuses == [*["error"] * 4, *["failed"] * 3, "passed"]
    cause = cases["says[n=4]"]["cause"]
    assert (cause["message"], cause["remedy"]) == ("the device lacks perf.", "Install it.")


@pytest.mark.parametrize(
    "second_try", ['echo "the device lacks perf."; exit 78', "exit 77"], ids=["lacks", "skips"]
)
def test_only_a_pass_clears_a_failure(tmp_path, second_try):
    script = f"if mkdir {tmp_path}/tried; then exit 1; fi; {second_try}"
    case = run(tmp_path, f"job: {{retries: 1, skip_exit_code: 77, run: '{script}'}}").cases["job"]
    assert (case["status"], len(case["attempts"])) == ("failed", 2)


def test_an_idle_slot_of_the_host_holds_no_copy_of_a_large_file(tmp_path):
    (tmp_path / "model").write_bytes(bytes(9_000_000))
    stages = """
    big: {matrix: {n: [1, 2, 3]}, push: model, run: sleep 0.2}
    after:
      needs: big
      timeout: 20
      run: while ls ../../run-*/spare-*; do sleep 0.1; done
    """
    (tmp_path / "tmp").mkdir()
    cases = run(tmp_path, stages, "--jobs=3", env={"TMPDIR": str(tmp_path / "tmp")}).cases
    assert cases["after"]["status"] == "passed"
