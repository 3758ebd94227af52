import pytest
from mlbench.github.action.pack import pack

from tests.planning import mistakes_of
from tests.runner.in_process import run_here

STAGES = """
    convert:
      run: mkdir out; echo 1 >out/net.bin; echo 2 >out/size.json
      pull: out
      artifact: VALUE
    infer:
      needs: convert
      push: ${{ needs.convert.dir }}/out/net.bin
      run: grep 1 net.bin
"""


@pytest.mark.parametrize(
    ("value", "uploaded"),
    [("true", {"net.bin", "size.json"}), ("false", set()), ("['out/*.json']", {"size.json"})],
)
def test_a_file_for_a_later_stage_reaches_it_and_stays_out_of_the_artifact(
    tmp_path, value, uploaded
):
    assert run_here(tmp_path, STAGES.replace("VALUE", value))["infer"].status == "passed"
    (artifact := tmp_path / "artifact").mkdir()
    assert pack(tmp_path / "mlbench-results", artifact) == []
    files = {path.name for path in (artifact / "cases/convert").rglob("*") if path.is_file()}
    assert files == uploaded | {"log.txt"}


@pytest.mark.parametrize("value", ["../out", "{name: results}"])
def test_a_wrong_value_is_refused_with_its_line(tmp_path, value):
    [mistake] = mistakes_of(tmp_path, STAGES.replace("VALUE", value))
    assert "m.yml:6" in mistake
    assert '"artifact"' in mistake
