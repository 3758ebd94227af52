import json

import pytest
from mlbench.base.errors import InputError
from mlbench.runtimes.mindspore_lite import limits
from mlbench.runtimes.mindspore_lite.cells import runs_of
from mlbench.runtimes.mindspore_lite.model_list import Entry, read_model_list

from tests.support import shared_data

LIST = "# models\nlenet\n\n  nin\tweight_quant 9 # was 2\n#old\n# LAST\nbert 2 loss_name Mul-op2 vb"
ENTRIES = [
    Entry(2, "lenet"),
    Entry(4, "nin", ("weight_quant",), "9"),
    Entry(7, "bert", ("vb",), "2", "Mul-op2"),
]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list.cfg").write_bytes(text.encode(encoding))
    return read_model_list(tmp_path / "list.cfg")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, end):
    assert read(tmp_path, (LIST + end).replace("\n", newline), encoding) == ENTRIES


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nin weight_quant 0,5", '"0,5" is not an accuracy limit'),
        ("nin 5%", '"5%" is not an accuracy limit'),
        ("nin -1", '"-1" is not an accuracy limit'),
        ("nin 1 2", "given as both 1 and 2"),
        ("nin weight_qaunt 2", 'Did you mean "weight_quant"?'),
        ("nin NOARM32", 'Did you mean "noarm32"?'),
        ("nin loss_name=Mul-op245", 'Did you mean "loss_name"?'),
        ("nin loss_name", '"loss_name" needs a value'),
        ("nin inputShapes 0.5", "not a list of shapes"),
        ("nin transfer expression", "Keep one"),
        ("nin,weight_quant,2", "not the name of a model"),
        ("../nin", "not the name of a model"),
    ],
)
def test_an_ambiguous_word_is_refused_with_its_file_and_line(tmp_path, line, message):
    with pytest.raises(InputError, match=r"list\.cfg:2: ") as error:
        read(tmp_path, f"lenet\n{line}\n")
    assert message in str(error.value)


def test_a_repeated_line_runs_once_and_a_changed_one_runs_again(tmp_path):
    runs = runs_of(read(tmp_path, "nin\nnin\nnin 2\nnin fp16 3\n"))
    assert [run.name for run in runs] == ["nin", "nin~2", "nin_fp16"]
    assert len({run.conversion for run in runs}) == 1


def test_a_list_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than the limit"):
        read(tmp_path, "nin\n" * (limits.TRAIN_LIST_ENTRIES + 1))


@pytest.mark.parametrize("name", ["all_commented", "names_only", "keywords"])
def test_the_real_lists_give_their_expected_entries(name):
    key = f"cfg/models_ms_train.{name}.cfg"
    expected = json.loads(shared_data("mindspore/expected.json").read_text())[key]["entries"]
    assert [
        (e.line, e.name, list(e.flags), float(e.limit or 0.5), e.loss_name, e.input_shapes)
        for e in read_model_list(shared_data(f"mindspore/{key}"))
    ] == [
        (*map(e.get, ("line", "name", "flags", "accuracy_limit", "loss_name", "inputShapes")),)
        for e in expected
    ]
