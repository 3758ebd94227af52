import mlbench
import pytest

from tests.running import write_manifest
from tests.support import write


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(include="parts/*.yml", **parts):
        write_manifest(tmp_path, "own: {run: 'true'}", f"include: {include}\nvars: {{x: outer}}\n")
        for name, text in parts.items():
            write(tmp_path / f"parts/{name}.yml", text)
        return mlbench.run(".")

    return run


def test_included_stages_run_with_the_outer_vars_and_point_into_their_file(run):
    a = "include: [b.yml, ../mlbench.yml]\nvars: {x: inner, y: a}\n"
    a += "stages:\n  a: {needs: own, run: 'false'}"
    b = "include: a.yml\nstages:\n  b: {run: 'echo ${{ vars.x }} ${{ vars.y }}'}"
    cases = {case.id: case for case in run(a=a, b=b).cases}
    assert (sorted(cases), cases["b"].log_head) == (["a", "b", "own"], "outer a\n")
    places = [str(cases[name].place).rpartition(":")[0] for name in ("a", "b", "own")]
    assert places == ["parts/a.yml:4", "parts/b.yml:3", "mlbench.yml:5"]


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ("stages:\n  a: {run: x, tmeout: 1}", 'parts/a.yml:2:15: unknown key "tmeout"'),
        ("stages:\n  a:\n    run: |\n      x\n      ${{ vars.z }}", "parts/a.yml:5:7: unknown"),
        ("stages:\n  own: {run: x}", 'mlbench.yml:5:3: the stage "own" is also at parts/a.yml:2:3'),
        ("vars: {}\nvars: {}", 'parts/a.yml:2:1: the key "vars" is repeated from line 1'),
        ("stage: {}", 'parts/a.yml:1:1: unknown key "stage". Did you mean "stages"'),
        ("stages: [", "parts/a.yml:2:1: not valid YAML"),
        ("stages: [a]", 'parts/a.yml:1:9: "stages" must be a mapping'),
        ("# nothing", "mlbench.yml:2:10: parts/a.yml is empty"),
        ("- a", "parts/a.yml:1:1: an included file must be a mapping"),
        ("include: gone.yml", 'parts/a.yml:1:10: the included file "gone.yml" does not exist'),
        ("include: .", "parts/a.yml:1:10: parts: Is a directory"),
    ],
)
def test_a_mistake_points_into_the_included_file(run, part, said):
    with pytest.raises(mlbench.InputError) as raised:
        run(a=part)
    assert said in str(raised.value)


@pytest.mark.parametrize("key", ["vars", "env"])
def test_two_included_files_cannot_give_one_name_different_values(run, key):
    with pytest.raises(mlbench.InputError) as raised:
        run(a=f"{key}:\n  model: a\n  same: 1", b=f"{key}:\n  model: b\n  same: 1")
    assert [str(mistake).partition(". ")[0] for mistake in raised.value.mistakes] == [
        f"parts/b.yml:2:3: {key}.model has another value at parts/a.yml:2:3"
    ]


def test_the_including_file_settles_what_two_included_files_disagree_on(run):
    b = "vars: {x: b}\nstages:\n  b: {run: 'echo ${{ vars.x }}'}"
    assert run(a="vars: {x: a}", b=b).cases[0].log_head == "outer\n"
