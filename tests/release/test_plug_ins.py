"""Plug-ins that were written for the first release still work.

To hold them to that release itself, put its `agent/` folder on PYTHONPATH.
"""

import struct
from pathlib import Path

import pytest

from tests.support import cases_of, mlbench, plug_in_environment, write

pytestmark = pytest.mark.together

ENTRY_POINTS = {
    "mlbench.checks": {"lines": "first_release:Lines"},
    "mlbench.recipes": {"old/count": "first_release:Count"},
    "mlbench.runtimes": {"old-tool": "first_release:parse"},
    "mlbench.tensor_formats": {"shorts": "first_release:Shorts"},
    "mlbench.devices": {"bench": "first_release:BenchSpec"},
}
LAB = """
    version: 1
    devices:
      left: {kind: bench, label: left}
      dead: {kind: bench, label: unplugged}
    """
MANIFEST = """
    version: 1
    stages:
      count:
        matrix: {to: [3, 4]}
        uses: old/count
        with: {to: "${{ matrix.to }}"}
      timed:
        run: "echo old tool: 0.25 s"
        metrics: {named: {runtime: old-tool}, found: {runtime: auto}}
      tensors:
        matrix: {file: [same, other]}
        push: {from: "${{ matrix.file }}.shorts", to: out.shorts}
        run: "true"
        checks: [{tensors: {expected: same.shorts, actual: out.shorts}}]
      bench:
        matrix: {name: [left, dead]}
        device: ${{ matrix.name }}
        push: same.shorts
        run: echo "on $BENCH" | tee where
        pull: where
        checks: [{log: {contains: on left}}]
    """


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plug-ins")
    env = plug_in_environment(folder, Path(__file__).parent / "v1_plug_ins", ENTRY_POINTS)
    for name, last in (("same", 2), ("other", 9)):
        (folder / f"{name}.shorts").write_bytes(b"\xffSHO" + struct.pack("<I2h", 2, 1, last))
    write(folder / "mlbench.yml", MANIFEST)
    done = mlbench("run", "--lab", write(folder / "lab.yml", LAB), cwd=folder, env=env)
    assert done.returncode == 1, done.stdout + done.stderr
    return cases_of(folder)


def test_a_check_and_a_recipe_still_judge(cases):
    assert cases["count[to=3]"]["status"] == "passed"
    assert cases["count[to=4]"]["status"] == "failed"
    assert "4 lines" in cases["count[to=4]"]["message"]


def test_a_plain_parser_function_is_still_a_runtime(cases):
    assert [metric["value"] for metric in cases["timed"]["metrics"]] == [250, 250]


def test_a_tensor_format_is_still_read(cases):
    statuses = [cases[f"tensors[file={name}]"]["status"] for name in ("same", "other")]
    assert statuses == ["passed", "failed"]
    assert cases["tensors[file=other]"]["checks"][0]["comparison"]["tensors"][0]["shape"] == [2]


def test_a_device_kind_still_runs_cases_and_names_its_faults(cases):
    assert (cases["bench[name=left]"]["status"], cases["bench[name=left]"]["device"]) == (
        "passed",
        "left",
    )
    assert cases["bench[name=dead]"]["status"] == "error"
    assert "the bench has no power" in cases["bench[name=dead]"]["message"]
