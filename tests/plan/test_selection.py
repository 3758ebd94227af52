import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mlbench.base.errors import InputError
from mlbench.plan.changes import untouched
from mlbench.plan.selection import select
from mlbench.plan.shards import leaves, shard_of

from tests.planning import plan_of
from tests.running import write_manifest
from tests.support import mlbench, write

STAGES = """
build: {run: x, paths: [src]}
convert: {matrix: {model: [a, b, c]}, run: x, paths: ["models/**/*.py"]}
infer: {needs: [build, convert], matrix: {model: [a, b, c]}, tags: [level0], run: x, paths: t}
lint: {tags: [quick], run: x}
docs: {run: x, paths: [../docs]}
"""


@pytest.fixture
def cases(tmp_path):
    return list(plan_of(tmp_path, STAGES).values())


def ids(cases):
    return [case.id for case in cases]


def test_k_is_literal_and_brings_in_what_is_needed(cases):
    assert ids(select(cases, ["infer[model=b"])) == ["build", "convert[model=b]", "infer[model=b]"]


def test_tags_mean_any_and_narrow_k(cases):
    assert ids(select(cases, tags=["quick", "other"])) == ["lint"]
    assert ids(select(cases, ["lint", "docs"], tags=["quick"])) == ["lint"]


@pytest.mark.parametrize(
    ("choice", "said"),
    [
        ({"texts": ["lint", "infre"]}, 'Did you mean "infer"'),
        ({"texts": ["*"]}, "matches no case"),
        ({"ids": ["infer"]}, "no case is"),
        ({"ids": ["infer"]}, r'Did you mean "infer\[model=a]"'),
        ({"tags": ["levl0"]}, 'Did you mean "level0"'),
    ],
)
def test_a_selection_of_nothing_is_an_error(cases, choice, said):
    with pytest.raises(InputError, match=said):
        select(cases, **choice)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(count=st.integers(1, 7), seconds=st.lists(st.floats(0, 100), max_size=8))
def test_shards_hold_each_leaf_once_with_all_it_needs(cases, count, seconds):
    durations = dict(zip(ids(reversed(cases)), seconds, strict=False))
    shards = [shard_of(cases, index + 1, count, durations) for index in range(count)]
    split = leaves(cases)
    assert sorted(c.id for shard in shards for c in shard if c in split) == sorted(ids(split))
    for shard in shards:
        assert {n for case in shard for group in case.needs for n in group.cases} <= set(shard)
    assert sum(map(bool, shards)) == min(count, len(split))


def test_durations_balance_the_shards(cases):
    durations = dict.fromkeys(ids(cases), 1) | {"infer[model=c]": 50}
    assert ids(shard_of(cases, 1, 2, durations)) == ["build", "convert[model=c]", "infer[model=c]"]


@pytest.mark.parametrize(
    ("changed", "skipped"),
    [
        ("README.md", {"build", "convert", "infer", "docs"}),
        ("../docs/a.md", {"build", "convert", "infer"}),
        ("src/deep/a.c", {"docs"}),  # infer needs the new build, and convert is needed by infer
        ("models/a.py", {"docs"}),
        ("src2/a.c", {"build", "convert", "infer", "docs"}),
    ],
)
def test_a_change_runs_what_it_touches_and_what_follows(tmp_path, cases, changed, skipped):
    root = tmp_path / "ml"
    for name in ("src/a.c", "models/x/b.py", "t", "../docs/b.md"):
        write(root / name, "")
    left_out = untouched(cases, root, [(root / changed).resolve()])
    assert {case.stage for case in left_out} == skipped


@pytest.mark.parametrize(
    ("pattern", "changed"),
    [
        ("vendor/runtime/src/*.c", "vendor/runtime"),  # all that git says of a submodule
        ("**/*.c", "vendor/runtime"),
        ("link/src", "vendor/runtime/src/a.c"),
        ("link/src", "link"),
        ("removed/**", "removed/a.c"),
    ],
)
def test_a_change_behind_a_submodule_or_a_link_counts(tmp_path, pattern, changed):
    write(tmp_path / "vendor/runtime/src/a.c", "")
    (tmp_path / "link").symlink_to("vendor/runtime")
    stages = f"a: {{run: x, paths: '{pattern}'}}\nb: {{run: x, paths: b/*.c}}"
    write(tmp_path / "b/b.c", "")
    left_out = untouched(list(plan_of(tmp_path, stages).values()), tmp_path, [tmp_path / changed])
    assert ids(left_out) == ["b"]


@pytest.mark.parametrize("changed", ["models/a.onnx", "golden/a/out.npy"])
def test_a_changed_model_or_golden_file_runs_its_case_though_paths_omit_it(tmp_path, changed):
    for name in ("src/x.c", "models/a.onnx", "models/b.onnx", "golden/a/out.npy", "golden/b/x"):
        write(tmp_path / name, "")
    stage = """
        s:
          matrix: {m: [a, b]}
          paths: src
          push: models/${{ matrix.m }}.onnx
          run: x
          checks: [{tensors: {expected: "golden/${{ matrix.m }}", actual: out}}]
        """
    cases = list(plan_of(tmp_path, stage).values())
    assert ids(untouched(cases, tmp_path, [tmp_path / changed])) == ["s[m=b]"]


@pytest.mark.parametrize("pattern", ["scr/**", "!docs"])
def test_a_path_that_matches_nothing_does_not_switch_its_stage_off(tmp_path, pattern):
    changed = write(tmp_path / "src/a.c", "")
    cases = list(plan_of(tmp_path, f"a: {{run: x, paths: ['{pattern}']}}").values())
    with pytest.raises(InputError, match=r"m.yml:3:23: .* matches no file"):
        untouched(cases, tmp_path, [changed])


@pytest.mark.parametrize("flag", ["--verbose", "--json"])
def test_the_printed_plan_holds_no_secret(tmp_path, monkeypatch, flag):
    monkeypatch.setenv("LICENCE", "it's-Zq81-xK")
    stages = """
    a:
      matrix: {key: ["${{ env.LICENCE }}"]}
      env: {MODE: "${{ env.LICENCE }}"}
      run: ./tool --licence ${{ env.LICENCE }}
    """
    write_manifest(tmp_path, stages, "secrets: [LICENCE]\n")
    printed = mlbench("plan", flag, cwd=tmp_path).stdout
    assert ("./tool --licence" in printed, "Zq81" in printed) == (True, False)
