import pytest

from tests.runner.in_process import run_here
from tests.running import commit_all
from tests.support import write


@pytest.mark.parametrize(
    ("keys", "warns"),
    [
        ("push: [build], run: 'true'", True),
        ("checkout: head, run: 'true'", True),
        ("push: [build], run: echo 2 > build/s.json", False),
        ("push: [{from: build/s.json, to: build/}], run: 'true'", False),
    ],
)
def test_an_output_that_came_with_a_folder_does_not_pass_in_silence(tmp_path, keys, warns):
    write(tmp_path / "build/s.json", "1\n")
    commit_all(tmp_path)
    (case,) = run_here(tmp_path, f"a: {{{keys}, checks: [json: {{file: build/s.json}}]}}").values()
    assert case.status == "passed"
    assert ("was there before the command ran" in " ".join(case.checks[0].warnings)) == warns


@pytest.mark.parametrize(("script", "warnings"), [("'true'", 1), ("echo 2 > build/s.json", 0)])
def test_nor_does_a_metric_that_reads_one(tmp_path, script, warnings):
    write(tmp_path / "build/s.json", "1\n")
    metrics = "{ms: {file: build/s.json, query: '@', max: 5}}"
    case = run_here(tmp_path, f"a: {{push: build, run: {script}, repeat: 2, metrics: {metrics}}}")[
        "a"
    ]
    assert (case.status, len(case.warnings)) == ("passed", warnings)
