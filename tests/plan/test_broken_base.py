import pytest

from tests.histories import commit
from tests.runner.in_process import run_here

BUILD = """
build:
  matrix: {rev: [base, head]}
  checkout: ${{ matrix.rev }}
  run: sh -n tool.sh && cp tool.sh runner && chmod +x runner
  pull: runner
"""
PAIRED = """
infer:
  needs: build
  push:
    - {from: "${{ needs.build.dirs }}/build-base/runner", to: base}
    - {from: "${{ needs.build.dirs }}/build-head/runner", to: head}
  paired: {base: {tool: ./base}, candidate: {tool: ./head}, max_pairs: 12}
  run: ${{ variant.tool }} | tee said; test -s said
  pull: said
  checks: [{log: {absent: wrong}}]
  metrics: {ms: {pattern: 'avg (\\d+)', max: 50}}
"""
SOUND, UNBUILDABLE = "echo avg 10", "if then"
BROKEN = [UNBUILDABLE, "exit 3", "echo avg 10 wrong", "echo nothing"]


def pull_request(folder, base, head, stages=PAIRED):
    before = commit(folder, {"tool.sh": base})
    commit(folder, {"tool.sh": head})
    return run_here(folder, BUILD + stages, base=before)


def test_a_slowdown_against_a_base_that_works_is_red(tmp_path):
    assert "slower" in pull_request(tmp_path, SOUND, "echo avg 20")["infer"].message


@pytest.mark.parametrize("base", BROKEN)
def test_the_change_that_mends_the_base_is_green_and_says_nothing_was_compared(tmp_path, base):
    cases = pull_request(tmp_path, base, SOUND)
    assert not any(case.red or case.blocked for case in cases.values())
    infer, out = cases["infer"], tmp_path / "mlbench-results"
    assert (infer.status, infer.metrics[0].value, infer.metrics[0].change) == ("passed", 10, None)
    assert (out / infer.dir / "files/said").read_text() == "avg 10\n"
    assert "nothing was compared" in (out / "summary.md").read_text()


@pytest.mark.parametrize("base", BROKEN[:2])
@pytest.mark.parametrize("head", ["echo avg 99", "echo avg 10 wrong"])
def test_the_candidates_checks_and_budgets_still_judge(tmp_path, base, head):
    assert pull_request(tmp_path, base, head)["infer"].status == "failed"


def test_a_head_that_does_not_build_is_red_as_ever(tmp_path):
    cases = pull_request(tmp_path, UNBUILDABLE, UNBUILDABLE + " ")
    assert [case.status for case in cases.values()] == ["skipped", "failed", "skipped"]
    assert cases["infer"].blocked


def test_other_cases_run_with_what_they_can_do_without_the_base(tmp_path):
    stages = """
strip:
  needs: build
  matrix: {rev: [base, head]}
  push: ${{ needs.build.dir }}/runner
  run: ./runner >out.txt
  pull: out.txt
only-head:
  needs: build
  matrix: {size: [base]}
  push: ${{ needs.build.dirs }}/build-head/runner
  run: ./runner; false
diff:
  needs: strip
  push: ${{ needs.strip.dirs }}/strip-base/out.txt
  run: cat out.txt
same-output:
  needs: strip
  push: ${{ needs.strip.dirs }}/strip-head/out.txt
  run: cat out.txt
  checks:
    - tensors: {expected: "${{ needs.strip.dirs }}/strip-base/out.txt", actual: out.txt}
    - log: {contains: never}
"""
    cases = pull_request(tmp_path, UNBUILDABLE, SOUND, stages)
    assert {name: case.status for name, case in cases.items() if "head]" not in name} == {
        "build[rev=base]": "skipped",
        "strip[rev=base]": "skipped",
        "only-head[size=base]": "failed",
        "diff": "skipped",
        "same-output": "failed",
    }
    lines = (tmp_path / "mlbench.yml").read_text().splitlines()
    assert "never" in lines[cases["same-output"].place.line - 1]


def test_variants_can_differ_in_their_checkout_alone(tmp_path):
    stages = """
script:
  paired: {base: {rev: base}, candidate: {rev: head}, max_pairs: 12}
  checkout: ${{ variant.rev }}
  run: sh tool.sh
  metrics: {ms: {pattern: 'avg (\\d+)'}}
"""
    assert pull_request(tmp_path, SOUND, "echo avg 20", stages)["script"].status == "failed"
    assert pull_request(tmp_path, "exit 1", SOUND, stages)["script"].status == "passed"


def test_a_base_variant_that_misnames_the_bases_build_is_red(tmp_path):
    infer = pull_request(tmp_path, SOUND, SOUND + " ", PAIRED.replace("./base", "./bse"))["infer"]
    assert infer.status == "failed"


@pytest.mark.parametrize(
    ("push", "run"),
    [
        ("/build-${{ variant.rev }}/runner", "./runner"),
        ("", "build/build-${{ variant.rev }}/runner"),
    ],
)
def test_the_base_is_excused_however_its_variant_reaches_the_build(tmp_path, push, run):
    stages = f"""
infer:
  needs: build
  push: ${{{{ needs.build.dirs }}}}{push}
  paired: {{base: {{rev: base}}, candidate: {{rev: head}}}}
  run: {run}
  metrics: {{ms: {{pattern: 'avg (\\d+)'}}}}
"""
    assert pull_request(tmp_path, "exit 3", SOUND, stages)["infer"].status == "passed"


@pytest.mark.parametrize(("base", "first"), [(SOUND, "none"), (UNBUILDABLE, "10")])
def test_pairs_of_the_heads_build_alone_owe_nothing_to_the_base(tmp_path, base, first):
    stages = f"""
models:
  needs: build
  push: ${{{{ needs.build.dirs }}}}/build-head/runner
  paired: {{base: {{ms: {first}}}, candidate: {{ms: 20}}, max_pairs: 12}}
  run: ./runner ${{{{ variant.ms }}}}
  metrics: {{ms: {{pattern: 'avg (\\d+)'}}}}
"""
    assert pull_request(tmp_path, base, "echo avg $1", stages)["models"].status == "failed"


def test_a_script_may_choose_among_all_the_builds(tmp_path):
    stages = """
script: {run: "echo 'build/build-$1/runner' >choose", pull: choose}
infer:
  needs: [build, script]
  push: ["${{ needs.build.dirs }}", "${{ needs.script.dir }}/choose"]
  paired: {base: {rev: base}, candidate: {rev: head}}
  run: sh choose ${{ variant.rev }}
  metrics: {ms: {pattern: 'avg (\\d+)'}}
"""
    assert pull_request(tmp_path, UNBUILDABLE, SOUND, stages)["infer"].status == "passed"


def test_a_stage_that_tests_the_change_against_the_base_alone_can_fail(tmp_path):
    stages = """
old-tests: {checkout: base, push: {from: tool.sh, to: new.sh}, run: sh new.sh}
old-sizes: {matrix: {size: [base, large]}, checkout: base, run: "false"}
old-runner: {needs: build, matrix: {rev: [base]}, push: tool.sh, run: sh tool.sh}
both: {needs: build, matrix: {rev: [base, head]}, run: "test ${{ matrix.rev }} = head"}
"""
    cases = pull_request(tmp_path, SOUND, "exit 1", stages)
    assert {name: case.status for name, case in cases.items() if case.status != "passed"} == {
        "old-tests": "failed",
        "old-sizes[size=base]": "failed",
        "old-sizes[size=large]": "failed",
        "old-runner[rev=base]": "failed",
        "both[rev=base]": "skipped",
    }
