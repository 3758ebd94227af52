import pytest
from mlbench.lab.selector import Selector
from mlbench.results.device import Facts
from pydantic import ValidationError

PHONE = Facts(kind="adb", model="Pixel 8", abis=["arm64-v8a", "armeabi-v7a"], android="8.1.0")


@pytest.mark.parametrize(
    ("wanted", "fits"),
    [
        ({"abi": "armeabi-v7a", "model": "pixel*"}, True),
        ({"abi": "arm64"}, False),
        ({"android": "8"}, True),
        ({"android": ">=8.1"}, True),
        ({"android": ">=10"}, False),
        ({"soc": "Tensor*"}, False),
    ],
)
def test_every_fact_that_is_asked_for_must_fit(wanted, fits):
    assert Selector(**wanted).fits(PHONE) == fits


def test_a_device_must_have_all_labels():
    selector = Selector(labels=["gpu", "npu"])
    assert selector.admits("a", "adb", ["npu", "dsp", "gpu"])
    assert not selector.admits("a", "adb", ["gpu"])


@pytest.mark.parametrize("wanted", ["", {"abi": ""}, {"model": ""}, {"soc": ""}, {"android": ""}])
def test_an_empty_value_is_a_mistake_and_matches_nothing_by_chance(wanted):
    with pytest.raises(ValidationError):
        Selector.model_validate(wanted)
