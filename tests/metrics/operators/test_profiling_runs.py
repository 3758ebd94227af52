"""A stage's `operators`, through whole runs."""

import mlbench
import pytest
from mlbench.app.run import Request, run_request

from tests.support import write

TOOL = """\
if [ -n "${MLBENCH_PROFILE:-}" ]; then
  [ "$1" != "${BROKEN:-}" ] || exit 3
  echo "total 999.000"
  printf 'op conv 30.00\\nop pool 8.00\\nop softmax %s.00\\n' "$1"
  echo '{"ops": [{"n": "conv", "us": 30000}, {"n": "pool", "us": 8000},
    {"n": "softmax", "us": '"$1"'000}]}' > ops.json
else
  echo "total $((38 + $1)).000"
fi
"""
PATTERN = r"{pattern: 'op (?P<name>\w+) (?P<value>[\d.]+)'}"
QUERY = "{file: ops.json, query: 'ops[].{name: n, value: us}', unit: us}"
PAIRED = "paired: {base: {ms: 2}, candidate: {ms: %s}}\n    run: sh tool ${{ variant.ms }}"


def case_of(folder, keys, operators=PATTERN, out="out", baseline=None):
    write(folder / "tool", TOOL)
    (folder / "mlbench.yml").write_text(
        f"version: 1\nstages:\n  speed:\n    push: tool\n    operators: {operators}\n"
        "    metrics: {latency_ms: {pattern: 'total ([\\d.]+)', max_regression: 3%}}\n"
        f"    {keys}\n"
    )
    request = Request(manifest=folder / "mlbench.yml", out=folder / out, baseline=baseline)
    return run_request(request).result.cases[0]


@pytest.mark.parametrize("operators", [PATTERN, QUERY])
def test_a_paired_slowdown_names_its_operator_from_runs_that_are_not_timed(tmp_path, operators):
    case = case_of(tmp_path, PAIRED % 6, operators)
    assert case.status == "failed"
    assert case.message.endswith("; softmax accounts for all of the 4 ms")
    assert set(case.metrics[0].samples) == {44}
    assert "999" not in (tmp_path / "out" / case.dir / "log.txt").read_text()


def test_a_slowdown_against_a_baseline_names_its_operator(tmp_path):
    case_of(tmp_path, "repeat: 6\n    run: sh tool 2", out="before")
    stored = str(tmp_path / "before/results.json")
    case = case_of(tmp_path, "repeat: 6\n    run: sh tool 8", baseline=stored)
    assert [(each.name, each.share) for each in case.metrics[0].change.operators] == [
        ("softmax", 1)
    ]


@pytest.mark.parametrize(("broken", "whose"), [(2, "the base's"), (6, "a")])
def test_a_profiler_that_fails_warns_and_hides_no_slowdown(tmp_path, broken, whose):
    case = case_of(tmp_path, f"env: {{BROKEN: {broken}}}\n    " + PAIRED % 6)
    assert case.cause.code == "metric"
    assert any(line.startswith(f"{whose} profiling run gave nothing") for line in case.warnings)


def test_a_single_run_keeps_its_verdict_and_shows_its_operators(tmp_path):
    case = case_of(tmp_path, "run: sh tool 2")
    assert (case.status, case.metrics[0].samples) == ("passed", [40])
    assert [bar.label for bar in case.sections[0].bars] == ["conv", "pool", "softmax"]


def test_a_profile_that_is_not_found_is_a_warning(tmp_path):
    case = case_of(tmp_path, "run: sh tool 2", "{runtime: litert}")
    assert any("has no time for any operator" in line for line in case.warnings)


@pytest.mark.parametrize("operators", ["{}", "{pattern: '(.)'}", "{runtime: lightrt}"])
def test_a_mistake_in_operators_is_found_before_the_run(tmp_path, operators):
    with pytest.raises(mlbench.InputError):
        case_of(tmp_path, "run: sh tool 2", operators)
