"""The output/ of MNNV2Basic.out, with its .order and its log."""

import mlbench
import numpy as np
import pytest

from tests.support import shared_data, write

RANDOM = np.random.default_rng(0)
LAYERS = {
    "/z/Conv": RANDOM.normal(size=(1, 6, 2, 3)),
    "/a/Relu": np.zeros((1, 3, 2, 3)),
    "scores": RANDOM.normal(size=(1, 5)),
}


def save(folder, channels_last=False):
    """As the tool's source does. Returns the tensors in the layout of their files."""
    log, order, saved = ["Save AllTensors to output/*.txt"], [], {}
    (folder / "output").mkdir()
    for name, values in LAYERS.items():
        sizes = " X ".join(map(str, values.shape))
        if values.ndim == 4:
            sizes = "W,H,C,B: " + " X ".join(map(str, values.shape[::-1]))
            values = values.transpose(0, 2, 3, 1) if channels_last else values
        log.append(f"Dimensions: {values.ndim}, {sizes}, OP name {name} : 0")
        order.append(f"output/{name.replace('/', '_')}_0")
        np.savetxt(folder / order[-1], values.reshape(-1, values.shape[-1]), "%g", "\t", "\t\n")
        saved[name] = values
    np.savetxt(folder / "output/scores.txt", LAYERS["scores"], "%g")
    write(folder / ".order", "\n".join([*order, "./output.txt", ".//output/scores.txt"]))
    write(folder / "run.txt", "\r\n".join(log))
    return saved


def shapes(dump):
    return [(one.name, tuple(one.shape)) for one in mlbench.compare(dump, dump).tensors]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("inside", [".", "output"])
def test_layers_get_their_names_shapes_and_order(tmp_path, inside, channels_last):
    saved = save(tmp_path, channels_last)
    assert shapes(tmp_path / inside)[:3] == [(name, one.shape) for name, one in saved.items()]
    assert mlbench.compare(saved, tmp_path / inside, max_err=1e-5).status == "passed"


def test_with_no_log_the_order_still_holds(tmp_path):
    save(tmp_path)
    (tmp_path / "run.txt").unlink()
    assert shapes(tmp_path / "output")[:2] == [("_z_Conv_0", (12, 3)), ("_a_Relu_0", (6, 3))]


@pytest.mark.parametrize(("text", "words"), [("1\t2\t3\t\n", "the log says"), (None, "not there")])
def test_a_layer_that_is_cut_short_or_lost_is_named(tmp_path, text, words):
    saved, file = save(tmp_path), tmp_path / "output/_z_Conv_0"
    file.write_text(text) if text else file.unlink()
    with pytest.raises(mlbench.InputError, match=f"_z_Conv_0.*{words}"):
        mlbench.compare(tmp_path / "output", saved)


@pytest.mark.parametrize("inside", [".", "output"])
def test_a_real_dump_holds_what_the_python_api_gave(inside):
    expected = shared_data("runtimes/dumps/resnet/mnn-healthy.npz")
    found = mlbench.compare(expected, shared_data("runtimes/native/mnn") / inside, max_err=1e-5)
    assert (found.status, "24 tensors match" in found.message) == ("passed", True)
