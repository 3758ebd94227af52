import numpy as np
import onnx
import pytest
from mlbench import InputError, compare
from onnx.numpy_helper import from_dict, from_list, from_optional

ONES = np.ones(3, "f4")
CONTAINERS = {
    "sequence": from_list([ONES, ONES], "seq"),
    "unnamed": from_list([ONES]),
    "empty": from_list([], "seq"),
    "nested": from_list([[ONES]], "x"),
    "optional": from_optional(ONES, "opt_in"),
    "optional sequence": from_optional([ONES], "opt_in"),
    "absent": from_optional(None, "opt_in"),
    "map": from_dict({1: ONES}, "scores"),
    "map of words": from_dict({"a": ONES}, "scores"),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_whole_container_is_not_called_a_damaged_tensor(tmp_path, kind):
    (path := tmp_path / "x.pb").write_bytes(CONTAINERS[kind].SerializeToString())
    with pytest.raises(InputError, match="an ONNX sequence, map or optional, not a tensor"):
        compare(path, path)


def test_a_packed_shape_that_spells_a_name_is_still_a_tensor(tmp_path):
    values = np.arange(ord("x"), dtype="int8")
    tensor = onnx.TensorProto(data_type=onnx.TensorProto.INT8, int32_data=values)
    (path := tmp_path / "x.pb").write_bytes(b"\x0a\x01x" + tensor.SerializeToString())
    assert compare(values, path).status == "passed"
