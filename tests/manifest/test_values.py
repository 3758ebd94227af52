import pytest
from mlbench.base.errors import InputError

from tests.planning import mistakes_of, plan_of


def test_scalars_in_text_fields_stay_as_typed(tmp_path):
    typed = ["no", "0123", "3.10", "695e0514", "null", "1_000", "2024-01-01", "12:30"]
    cases = plan_of(
        tmp_path,
        f"""
        a:
          matrix: {{v: [{", ".join(typed)}]}}
          tags: [no, 1.0]
          env: {{V: "${{{{ matrix.v }}}}", W: 0o7}}
          run: x
        """,
    )
    assert [case.spec.env for case in cases.values()] == [{"V": v, "W": "0o7"} for v in typed]
    assert cases["a[v=no]"].spec.tags == ["no", "1.0"]


def test_a_field_gives_its_type_to_scalars_and_to_expressions(tmp_path):
    (tmp_path / "golden").touch()
    (case,) = plan_of(
        tmp_path,
        """
        a:
          run: x
          timeout: ${{ vars.limit }}
          repeat: ${{ vars.runs }}
          checks:
            - tensors: {expected: golden, actual: out, max_err: 1e-3}
            - json: {file: a, equals: "${{ vars.runs }}"}
            - json: {file: a, equals: "3"}
            - json: {file: a, equals: null}
        """,
        head="vars: {limit: 1h30m, runs: 3}\n",
    ).values()
    tensors, *others = (check for _, check in case.spec.each_check())
    assert (case.spec.timeout, case.spec.repeat, tensors.max_err) == (5400, 3, 0.001)
    assert [check.equals for check in others] == [3, "3", None]


def test_null_leaves_a_key_out(tmp_path):
    spec = plan_of(tmp_path, "a: {run: x, skip: null, checks: , env: ~, needs: null, matrix: }")
    assert (spec["a"].spec.skip, spec["a"].spec.checks, spec["a"].spec.timeout) == ("", [], 1800)


def test_vars_build_on_each_other_and_set_wins_everywhere(tmp_path, monkeypatch):
    monkeypatch.setenv("NDK", "/ndk")
    head = "vars: {a: '${{ env.NDK }}', b: '${{ vars.a }}/lib', c: 1}\n"
    stages = "s: {vars: {c: 2}, run: x, env: {B: '${{ vars.b }}', C: '${{ vars.c }}'}}"
    assert plan_of(tmp_path, stages, head)["s"].spec.env == {"B": "/ndk/lib", "C": "2"}
    changed = plan_of(tmp_path, stages, head, ["a=x=y", "c=03"])
    assert changed["s"].spec.env == {"B": "x=y/lib", "C": "03"}


@pytest.mark.parametrize("setting", ["models=x, y", "models=[x, y]"])
def test_set_can_replace_a_list(tmp_path, setting):
    stages = "s: {matrix: {m: '${{ vars.models }}'}, run: x}"
    assert list(plan_of(tmp_path, stages, "vars: {models: [a]}\n", [setting])) == [
        "s[m=x]",
        "s[m=y]",
    ]


def test_set_refuses_a_name_that_would_change_nothing(tmp_path):
    with pytest.raises(InputError, match='Did you mean "threads"'):
        plan_of(tmp_path, "s: {run: x}", "vars: {threads: 2}\n", ["thread=4"])


def test_a_default_covers_what_is_unset_or_empty(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        a:
          matrix: {m: [x, y], include: [{m: x, tol: 5}]}
          env:
            T: ${{ matrix.tol || 'it''s }}' }}
            U: ${{ env.SURELY_UNSET || vars.empty || 7 }}
          run: x
        """,
        head="vars: {empty: ''}\n",
    )
    assert [case.spec.env for case in cases.values()] == [
        {"T": "5", "U": "7"},
        {"T": "it's }}", "U": "7"},
    ]


def test_a_stage_env_extends_that_of_the_manifest(tmp_path):
    stages = "a: {env: {P: '${{ env.P }}:b'}, run: x}"
    assert plan_of(tmp_path, stages, "env: {P: a, Q: 1}\n")["a"].spec.env == {"P": "a:b", "Q": "1"}


def test_a_list_is_spliced_into_a_list(tmp_path):
    stages = "a: {run: [./x, '${{ vars.flags }}', z]}"
    assert plan_of(tmp_path, stages, "vars: {flags: [-a, b c]}\n")["a"].spec.run == "./x -a 'b c' z"


def test_a_value_is_not_searched_for_expressions_again(tmp_path):
    (tmp_path / "list").write_text("${{root}}\n")
    stages = "a: {matrix: {m: {list: list}}, env: {M: '${{ matrix.m }}'}, run: x}"
    (case,) = plan_of(tmp_path, stages).values()
    assert case.spec.env == {"M": "${{root}}"}


def test_an_empty_variable_does_not_switch_a_limit_off(tmp_path):
    stages = "a: {run: x, metrics: {t: {wall_time: true, max: '${{ vars.limit }}'}}}"
    assert 'must be a number, not ""' in mistakes_of(tmp_path, stages, "vars: {limit: }\n")[0]


@pytest.mark.parametrize("nothing", ["null", "~", "0", "off", "false", "None", "''"])
@pytest.mark.parametrize("expression", ["${{ vars.why }}", "${{ vars.why || '' }}"])
def test_a_value_that_says_no_neither_skips_nor_excuses_a_case(tmp_path, nothing, expression):
    stage = f'a: {{run: x, skip: "{expression}", expect_failure: "{expression}"}}'
    spec = plan_of(tmp_path, stage, head=f"vars: {{why: {nothing}}}\n")["a"].spec
    assert (spec.skip, spec.expect_failure.reason) == ("", "")


def test_a_default_covers_null_but_not_the_quoted_word(tmp_path):
    stage = """a: {vars: {n: null, q: "null"}, run: "x ${{ vars.n || 1 }} ${{ vars.q || 2 }}"}"""
    assert plan_of(tmp_path, stage)["a"].spec.run == "x 1 null"
