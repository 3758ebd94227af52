import signal
from concurrent.futures import ThreadPoolExecutor

import mlbench
import pytest

from tests.running import write_manifest

STAGES = "a: {matrix: {m: '${{ vars.models }}'}, run: 'echo said; test ${{ matrix.m }} != bad'}"


@pytest.fixture
def manifest(tmp_path):
    write_manifest(tmp_path, STAGES, "vars: {models: [x]}\n")
    return tmp_path / "mlbench.yml"


def test_a_run_is_silent_leaves_signals_alone_and_can_be_repeated(manifest, tmp_path, capfd):
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    for models, status in (["x", "bad"], "failed"), (["y"], "passed"):
        result = mlbench.run(str(manifest), out=tmp_path / "out", set={"models": models})
        assert (result.status, len(result.cases)) == (status, len(models))
        assert mlbench.read_results(tmp_path / "out") == result
    assert (tmp_path / "out/junit.xml").exists()
    assert capfd.readouterr() == ("", "")
    assert [signal.getsignal(number) for number in signal.valid_signals()] == handlers


def test_threads_run_side_by_side(manifest, tmp_path):
    def run(model):
        return mlbench.run(manifest, out=tmp_path / model, set={"models": model}).status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["x", "bad", "y"])) == ["passed", "failed", "passed"]


def test_bad_input_raises(manifest, tmp_path):
    with pytest.raises(mlbench.InputError, match='Did you mean "models"'):
        mlbench.run(manifest, out=tmp_path / "out", set={"model": "x"})
    with pytest.raises(mlbench.InputError, match=r"mlbench\.yml"):
        mlbench.run(manifest, out=manifest)
