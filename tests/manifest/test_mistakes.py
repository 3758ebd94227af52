import pytest
from mlbench.manifest.yaml import read_yaml

from tests.planning import mistakes_of, plan_of
from tests.support import write


def test_every_mistake_is_reported_at_once_with_its_place_and_fix(tmp_path):
    (tmp_path / "runner").touch()
    found = mistakes_of(
        tmp_path,
        """
        a:
          timout: 5m
          needs: b
          push: [runer]
          run: |
            echo ok
            echo ${{ vars.thread }} ${{ matrx.a }}
          checks:
            - files: {glob: x, cuont: 2}
        b:
          needs: a
          run: "true"
          run: "false"
        """,
        head="vars: {threads: 2}\n",
    )
    assert found == [
        'm.yml:5:5: unknown key "timout" in stage "a". Did you mean "timeout"?',
        "m.yml:6:12: these stages need each other in a cycle: a → b → a. Remove one `needs`.",
        'm.yml:7:12: the push source "runer" does not exist. Did you mean "runner"?',
        'm.yml:10:12: unknown variable "vars.thread". Did you mean "threads"?',
        'm.yml:10:31: unknown variable "matrx.a". Did you mean "matrix"?',
        'm.yml:12:26: unknown key "cuont" in "files" of stage "a". Did you mean "count"?',
        'm.yml:16:5: the key "run" is repeated from line 15. Keep one.',
    ]


@pytest.mark.parametrize(
    ("stage", "said"),
    [
        ("{}", "has nothing to do"),
        ("echo hi", "must be a mapping"),
        ("{run: x, needs: a}", "cycle: a → a"),
        ("{run: x, needs: zz}", 'unknown stage "zz"'),
        ("{run: x, timeout: 0}", "must be more than 0"),
        ("{run: x, timeout: 5 days}", "is not a duration"),
        ("{run: x, repeat: 0}", "must be at least 1"),
        ("{run: x, repeat: many}", 'must be a whole number, not "many"'),
        ("{run: []}", "a list of arguments"),
        ("{run: x, pull: ../up}", "not inside the work folder"),
        ("{run: x, pull: /etc}", "not inside the work folder"),
        ("{run: x, skip: true}", "give the reason"),
        ("{run: x, skip: 1}", "give the reason"),
        ("{run: '# ./runner'}", "holds only comments"),
        ("{run: x, tags: 'a, b'}", "Write a list: [a, b]"),
        ("{run: x, ok_exit_codes: []}", "is empty"),
        ("{run: x, timeout: 1e300}", "too large to be a duration"),
        ("{run: x, checks: [{files: {glob: a, min_size: 1e400}}]}", "too large to be a size"),
        ("{run: x, matrix: {m: ~}}", "has no values"),
        ("{run: x, matrix: {m: {glob: ''}}}", "must be a list"),
        ("{run: x, matrix: {m: [a, b], exlude: [{m: a}]}}", 'Did you mean "exclude"?'),
        (
            "{run: 'x ${{ matrix.p }}', matrix: {m: [a], p: [b], include: [{m: typo}]}}",
            "matches no cell, so it is a new one, which has no p",
        ),
        ("{run: x, skip_exit_code: 0}", "must be at least 1"),
        ("{run: x, env: {A-B: 1}}", "not a variable's name"),
        ("{run: x, env: {GITHUB_TOKEN: 1}}", "tokens never reach a stage"),
        ("{run: x, env: [A]}", "must be a mapping"),
        ("{run: x, vars: [A]}", "must be a mapping"),
        ("{run: x, device: {kind: abd}}", 'Did you mean "adb"?'),
        ("{run: x, checks: [{tensor: {}}]}", 'Did you mean "tensors"?'),
        ("{run: x, checks: [{log: {}}]}", "give `contains`"),
        ("{run: x, checks: [{log: {contains: ''}}]}", "is empty"),
        ("{run: x, checks: [{log: {matches: '('}}]}", "not a valid regular expression"),
        ("{run: x, checks: [{files: {glob: a, min: 0}}]}", "cannot fail"),
        ("{run: x, checks: [{json: {file: a, query: 'a['}}]}", "not a valid JMESPath"),
        ("{run: x, checks: [{files: , glob: a}]}", "a check is one kind"),
        ("{run: x, matrix: {m: []}}", "has no values"),
        ("{run: x, matrix: [a]}", "must be a mapping"),
        ("{run: x, matrix: {m: [a, a]}}", "two cases are both a[m=a]"),
        ("{run: x, matrix: {m: [a], exclude: [{m: a}]}}", "nothing is left"),
        ("{run: x, matrix: {model: [a], exclude: [{modl: a}]}}", 'Did you mean "model"?'),
        ("{run: x, matrix: {m: {glob: '*.none'}}}", "gives no values"),
        ("{run: x, matrix: {m: {list: none.txt}}}", "No such file"),
        ("{run: 'x ${{ matrix.m }}', matrix: {m: [{p: 1}]}}", "is a mapping. Pick one"),
        ("{run: 'x ${{ a b }}'}", "cannot read ${{ a b }}"),
        ("{run: 'x ${{ root'}", "cannot read ${{ root"),
        ("{run: 'x ${{ needs.b.dir }}'}", "not in the `needs`"),
        ("{run: 'x ${{ env.SURELY_UNSET }}'}", "Set it, or give a default"),
        ("{run: 'x ${{ env }}'}", "is not a value"),
        ("{uses: megengine/static}", 'Did you mean "megengine/static-check"?'),
        ("{uses: megengine/static-check, with: {modle: a}}", 'Did you mean "model"?'),
        ("{run: x, with: {a: b}}", "Add `uses`"),
        ("{run: x, paired: {base: {a: 1}, candidate: {a: 2}}}", "Add `metrics`"),
    ],
)
def test_a_mistake_is_named_on_its_line(tmp_path, stage, said):
    found = mistakes_of(tmp_path, f"a: {stage}")
    assert any(said in mistake and mistake.startswith("m.yml:3:") for mistake in found), found


def test_a_misspelt_key_is_not_also_reported_as_missing(tmp_path):
    (found,) = mistakes_of(tmp_path, "a: {run: x, checks: [{files: {glb: a}}]}")
    assert 'Did you mean "glob"?' in found


def test_a_broken_matrix_hides_no_other_mistake_and_makes_up_none(tmp_path):
    stage = "a: {matrix: {m: []}, run: '${{ matrix.m }}', repeat: '${{ matrix.m }}', tag: x}"
    assert [text.split(": ")[1][:14] for text in mistakes_of(tmp_path, stage)] == [
        'matrix key "m"',
        'unknown key "t',
    ]


def test_one_line_that_is_wrong_in_many_cases_is_reported_briefly(tmp_path):
    values = ", ".join(map(str, range(50)))
    found = mistakes_of(
        tmp_path, f"a: {{matrix: {{m: [{values}]}}, run: x, push: 'f${{{{ matrix.m }}}}'}}"
    )
    assert len(found) == 4
    assert found[-1].endswith("and 47 more mistakes here.")


def test_an_expression_cannot_read_a_token(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ghs_0123456789")
    monkeypatch.setenv("COPY", "Bearer ghs_0123456789")
    found = mistakes_of(tmp_path, "a: {run: 'x ${{ env.GITHUB_TOKEN }} ${{ env.COPY }}'}")
    assert len(found) == 2
    assert not any("ghs_" in mistake for mistake in found)


def test_two_files_cannot_land_under_one_name(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "lib.so").touch()
    assert "would both land" in mistakes_of(tmp_path, "a: {run: x, push: '*/lib.so'}")[0]


def test_a_skipped_stage_needs_no_files(tmp_path):
    assert plan_of(tmp_path, "a: {run: x, push: gone, skip: not built}")["a"].spec.skip


def test_a_key_in_the_wrong_case_gets_the_right_one(tmp_path):
    assert 'Did you mean "timeout"?' in mistakes_of(tmp_path, "a: {run: x, TIMEOUT: 5}")[0]


@pytest.mark.parametrize(("checkout", "shown"), [(".", "src/ml/m.yml"), ("src", "ml/m.yml")])
def test_in_a_workflow_a_place_counts_from_the_checkout(tmp_path, monkeypatch, checkout, shown):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    manifest = write(tmp_path / "src/ml/m.yml", "version: 1")
    for repository in (checkout, "src/ml"):  # the second is a submodule
        (tmp_path / repository / ".git").mkdir()
    assert read_yaml(manifest).name == shown


def test_variants_that_nothing_reads_are_a_mistake_and_equal_ones_are_not(tmp_path):
    stage = "a: {run: x, metrics: {t: {wall_time: true}}, paired: {base: {n: 1}, candidate: %s}}"
    (found,) = mistakes_of(tmp_path, stage % "{n: 2}")
    assert "Use ${{ variant.n }}" in found
    assert plan_of(tmp_path, stage % "{n: 1}")["a"].base
