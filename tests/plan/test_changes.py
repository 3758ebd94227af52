"""`--changed-since` counts every file that the plan read."""

from pathlib import Path

import pytest
from mlbench.app.request import Request
from mlbench.app.run import run_request
from mlbench.plan.changes import untouched
from mlbench.plan.choice import Choice

from tests.planning import plan_of
from tests.running import commit_all, write_manifest
from tests.support import write

STAGES = """
listed: {paths: src, matrix: {m: {list: models.txt}}, run: 'true'}
found: {paths: src, matrix: {m: {glob: nets/*}}, run: 'true'}
pushed: {paths: src, push: data, run: 'true'}
"""
HEAD = "include: part.yml\n"
EVERY_CASE = {"listed[m=x]", "found[m=a]", "found[m=b]", "pushed"}


@pytest.mark.parametrize(
    ("change", "ran"),
    [
        (lambda: write(Path("README"), "x"), set()),
        (lambda: write(Path("models.txt"), "x\ny"), {"listed[m=x]", "listed[m=y]"}),
        (lambda: write(Path("nets/b"), "other"), {"found[m=b]"}),
        (lambda: write(Path("nets/c"), ""), {"found[m=c]"}),
        (lambda: Path("nets/b").unlink(), {"found[m=a]"}),
        (lambda: Path("data/b").rename("moved"), {"pushed"}),
        (lambda: write(Path("lab.yml"), "version: 1 # edited"), EVERY_CASE),
        (lambda: write_manifest(Path(), STAGES + "# edited", HEAD), EVERY_CASE),
        (lambda: write(Path("part.yml"), "vars: {x: 1}"), EVERY_CASE),
    ],
)
def test_a_change_to_what_was_read_runs_its_cases(tmp_path, monkeypatch, change, ran):
    monkeypatch.chdir(tmp_path)
    for name in ("src/a", "models.txt", "nets/a", "nets/b", "data/a", "data/b"):
        write(tmp_path / name, "x")
    write(tmp_path / "lab.yml", "version: 1")
    write(tmp_path / "part.yml", "vars: {x: 0}")
    write_manifest(tmp_path, STAGES, HEAD)
    commit_all(tmp_path)
    change()
    result = run_request(Request(lab=Path("lab.yml"), choice=Choice(changed_since="HEAD"))).result
    assert {case.id for case in result.cases if case.status == "passed"} == ran


def test_a_file_that_only_a_recipe_reads_counts(tmp_path, monkeypatch):
    from mlbench import Recipe

    class Listed(Recipe):
        files: list[str]

        def expand(self, context):
            return {"run": {"run": (context.root / self.files[0]).read_text()}}

    monkeypatch.setattr("mlbench.plan.steps.RECIPES", {"listed": Listed})
    read, other = (write(tmp_path / name, "true") for name in ("list.cfg", "other"))
    write(tmp_path / "src", "")
    cases = [
        *plan_of(tmp_path, "a: {paths: src, uses: listed, with: {files: [list.cfg]}}").values()
    ]
    assert (untouched(cases, tmp_path, [read]), untouched(cases, tmp_path, [other])) == ([], cases)


@pytest.mark.parametrize(
    ("keys", "runs"),
    [
        ("run: 'sh ${{ root }}/real/tool.sh'", True),
        ("run: x, env: {TOOL: '${{ root }}/real/tool.sh'}", True),
        ("run: x, setup: 'sh ${{ root }}/links/deep/tool.sh'", True),
        ("run: x, push: links", True),
        ("run: x, push: links/deep/*.sh", True),
        ("run: x, push: outer", True),
        ("run: x, checks: [{tensors: {expected: links, actual: out}}]", True),
        ("run: 'make -C ${{ root }}'", False),
        ("run: 'echo >${{ root }}/real/tool.sh'", False),
        ("run: x, push: loop", False),
    ],
)
@pytest.mark.parametrize("folder", ["plain", "my job"])
def test_a_file_counts_however_the_case_reaches_it(tmp_path, folder, keys, runs):
    tmp_path /= folder
    tool = write(tmp_path / "real/tool.sh", "true")
    write(tmp_path / "src", "")
    for link, target in {"links/deep/tool.sh": tool, "outer/a": "../links", "loop/a": "."}.items():
        (tmp_path / link).parent.mkdir(parents=True)
        (tmp_path / link).symlink_to(target)
    cases = [*plan_of(tmp_path, f"a: {{paths: src, {keys}}}").values()]
    assert untouched(cases, tmp_path, [tool]) == ([] if runs else cases)
