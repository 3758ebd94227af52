import json

import mlbench
import pytest

BOX = {"score": 0.5, "corners": [1, 2, 3, 4]}


def compared(folder, expected, actual, **options):
    for name, value in (("golden", expected), ("out", actual)):
        (folder / f"{name}.json").write_text(value if isinstance(value, str) else json.dumps(value))
    return mlbench.compare(folder / "golden.json", folder / "out.json", **options)


@pytest.mark.parametrize(
    "around", [lambda boxes: boxes, lambda boxes: {"images": [{"id": 1, "boxes": boxes}]}]
)
def test_one_more_detection_is_a_difference(tmp_path, around):
    result = compared(tmp_path, around([BOX]), around([BOX, BOX]))
    assert (result.status, "longer than expected" in result.message) == ("failed", True)


def test_a_new_key_or_an_ignored_item_is_none(tmp_path):
    golden = {"boxes": [BOX]}
    assert compared(tmp_path, golden, {"boxes": [BOX | {"ms": 3}], "ms": 4}).status == "passed"
    assert compared(tmp_path, golden, {"boxes": [BOX, BOX]}, ignore="boxes.1.*").status == "passed"


def test_a_repeated_key_does_not_hide_its_first_value(tmp_path):
    assert compared(tmp_path, {"y": 1}, '{"y": 1, "y": 1}').status == "passed"
    with pytest.raises(mlbench.InputError, match='the key "y" several values'):
        compared(tmp_path, {"y": 1}, '{"y": 5, "y": 1}')
