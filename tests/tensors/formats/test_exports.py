"""Tensors as Python prints them, and as pandas, spreadsheets and servers export them."""

import json

import numpy as np
import pytest
from mlbench import InputError, compare
from mlbench.base import limits
from mlbench.tensors.formats import text_words

from tests.tensors.writers import npy_folder

TABLE = np.array([[0.5, -1.25, 3], [4.5, 5, -6.75], [7, 8.5, 9]])
ROWS = ["0.5,-1.25,3.0", "4.5,5.0,-6.75", "7.0,8.5,9.0"]
INDEXED = [f"{at},{row}" for at, row in enumerate(ROWS)]
LISTS = (
    "[[ 0.5000, -1.2500,  3.0000],\n [ 4.5000,  5.0000, -6.7500],\n [ 7.0000,  8.5000,  9.0000]]"
)
FORMS = {
    "torch.txt": f"tensor({LISTS}, device='cuda:0',\n       grad_fn=<AddBackward0>)\n",
    "torch-plain.txt": f"tensor({LISTS})",
    "parameter.txt": f"Parameter containing:\ntensor({LISTS}, requires_grad=True)\n",
    "repr.txt": repr(TABLE.astype("float32")),
    "tensorflow.txt": f"tf.Tensor(\n{TABLE}, shape=(3, 3), dtype=float32)\n",
    "scalars.txt": "[" + ", ".join(f"np.float32({value})" for value in TABLE.flat) + "]",
    "lines.jsonl": "\n".join(map(json.dumps, TABLE.tolist())),
    "pandas.csv": "\n".join([",0,1,2", *INDEXED]),
    "pandas-names.csv": "\n".join([",cat,dog,owl", *INDEXED]),
    "pandas-no-index.csv": "\n".join(["0,1,2", *ROWS]),
    "pandas-no-header.csv": "\n".join(INDEXED),
    "pandas-index-label.csv": "\n".join(["id,0,1,2", *INDEXED]),
    "series.csv": ",0\n" + "".join(f"{at},{value}\n" for at, value in enumerate(TABLE.flat)),
    "series-no-index.csv": "0\n" + "".join(f"{value}\n" for value in TABLE.flat),
    "r.csv": '"","V1","V2","V3"\n' + "".join(f'"{at}",{row}\n' for at, row in enumerate(ROWS, 1)),
    "titled.csv": "\n".join(["Logits of run 7", "", "a,b,c", *ROWS]),
    "trtexec.json": json.dumps([{"name": "y", "dimensions": "3x3", "values": [*TABLE.flat]}]),
    "kserve.json": json.dumps({"id": 7, "outputs": [{"shape": [3, 3], "data": [*TABLE.flat]}]}),
    "keys.json": json.dumps({"predictions": TABLE.tolist(), "model": "net"}, indent=1),
}


@pytest.mark.parametrize("block", [2, 1 << 16])
@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_as_its_values(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(text_words, "_BLOCK", block)
    (tmp_path / name).write_text(FORMS[name], encoding="utf-8-sig", newline="\r\n")
    assert compare(TABLE, tmp_path / name, max_err=0).status == "passed"
    assert compare(tmp_path / name, TABLE + np.eye(3)).tensors[0].bad_elements == 3
    assert np.prod(compare(tmp_path / name, tmp_path / name).tensors[0].shape) in (9, 10)


@pytest.mark.parametrize("shape", [(3, 12), (2, 3, 12), (24,), (1, 24)])
def test_brackets_give_the_shape_however_lines_wrap(tmp_path, shape):
    values = np.random.default_rng(0).standard_normal(shape, "float32")
    (tmp_path / "x.txt").write_text(str(values))
    assert compare(values, tmp_path / "x.txt").status == "passed"
    assert compare(tmp_path / "x.txt", tmp_path / "x.txt").tensors[0].shape == list(shape)
    if len(shape) == 3:
        assert compare(values.reshape(2, 12, 3), tmp_path / "x.txt").status == "failed"


def test_truth_values_are_read(tmp_path):
    (tmp_path / "x.txt").write_text("tensor([ True, False])")
    assert compare([True, False], tmp_path / "x.txt").status == "passed"
    assert compare([True, True], tmp_path / "x.txt").status == "failed"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("x.txt", str(np.zeros((100, 100))), 'line 1: "..." stands for values'),
        ("x.txt", "tensor([1., 2.,\n ..., 9.])", 'line 2: "..." stands for values'),
        ("x.txt", "tensor([1., 2.])\ntensor([3., 4.])", "more follows"),
        ("x.txt", "[[1, 2], [3, 4]", "never closed"),
        ("x.csv", "a,b\n1,\n,2\n", "line 3: .*empty cell"),
        ("x.csv", "name,ms\nconv,1.5\n", 'line 2: "conv" is not a number'),
        ("x.json", '{"y": [1, 2', "not valid JSON"),
        ("x.json", '{"shape": [3], "data": [1, 2]}', "do not fit"),
        ("x.json", '{"shape": [2], "data": [1.5, "n/a"]}', "not all values"),
        ("x.json", '{"a":' * 10**5, "nested too deep"),
        ("x.json", '{"a": 1, "b": 2, "c": 3, "d": 4}', "more tensors than the limit"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, monkeypatch, name, text, words):
    monkeypatch.setattr(limits, "TENSORS_IN_JSON", 3)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        compare(tmp_path / name, tmp_path / name)


@pytest.mark.parametrize("turn", [np.transpose, np.asarray])
def test_a_counting_row_or_column_does_not_swamp_cosine(tmp_path, turn):
    for name, values in zip("ab", np.random.default_rng(0).standard_normal((2, 500)), strict=True):
        np.savetxt(tmp_path / f"{name}.csv", turn([np.arange(500), values]), delimiter=",")
    found = compare(tmp_path / "a.csv", tmp_path / "b.csv", min_cosine=0.999)
    assert (found.status, found.tensors[0].shape) == ("failed", [500])
    assert "counts from 0" in found.warnings[0]


def test_a_counting_column_is_data_where_the_other_side_has_data_there(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(INDEXED))
    (tmp_path / "b.csv").write_text("\n".join(f"{at},{row}" for at, row in enumerate(ROWS, 1)))
    assert compare(np.c_[[0, 1, 2], TABLE], tmp_path / "a.csv").status == "passed"
    assert compare(np.c_[[0, 1, 5], TABLE], tmp_path / "a.csv").status == "failed"
    assert compare(tmp_path / "b.csv", tmp_path / "a.csv").status == "failed"


def folders(tmp_path, name, *texts):
    sides = [npy_folder(tmp_path / side, {"input": TABLE}) for side in "ab"]
    for side, text in zip(sides, texts, strict=False):
        (side / name).write_text(text)
    return sides


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("y.json", '[{"name": "y", "dimensions": "1x2", "values": [1.5, %s]}]'),
        ("dump.json", '{"logits": [1.5, %s], "label": "cat"}'),
        ("boxes.json", '[{"box": [1, 2, 3, 4], "score": %s}]'),
        ("result.json", '{"score": %s}'),
        ("output.log", "1.5\n%s\n"),
        ("scores.log", "1.5\n%s\n"),
    ],
)
def test_an_output_among_documents_is_compared(tmp_path, name, text):
    assert compare(*folders(tmp_path, name, text % 0.5, text % 0.50001)).status == "passed"
    assert compare(*folders(tmp_path, name, text % 0.5, text % 0.9)).first_divergence == name
    assert compare(*folders(tmp_path, name, text % 0.5, text % 0.9), ignore=name).status == "passed"


def test_an_output_in_json_that_was_not_written_is_missing(tmp_path):
    assert compare(*folders(tmp_path, "output.json", '{"y": [1, 2]}')).missing == 1


@pytest.mark.parametrize("name", ["upscaled.png", "output.json", "results.yaml"])
def test_an_output_that_differs_and_cannot_be_read_is_not_green(tmp_path, name):
    assert compare(*folders(tmp_path, name, '{"a": "cat"}', '{"a": "cat"}')).status == "passed"
    sides = folders(tmp_path, name, '{"a": "cat"}', '{"a": "dog"}')
    with pytest.raises(InputError, match=f"{name}: it differs"):
        compare(*sides)
    assert compare(*sides, ignore=name).status == "passed"


@pytest.mark.parametrize(
    ("name", "text"), [("config.json", '{"threads": %d}'), ("output.log", "2026 run %d began")]
)
def test_documents_may_differ(tmp_path, name, text):
    found = compare(*folders(tmp_path, name, text % 1, text % 2), strict=True)
    assert (found.status, found.compared) == ("passed", 1)
