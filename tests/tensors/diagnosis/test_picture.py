import numpy as np
import pytest
from mlbench import compare


@pytest.mark.parametrize(
    "shape", [(), (7,), (5000,), (3, 5), (70, 900), (1, 100, 7, 7), (2, 3, 90, 130), (1, 80, 80, 3)]
)
def test_each_cell_gives_the_real_index_and_both_values(shape):
    expected, noise = np.random.default_rng(0).standard_normal((2, *shape))
    actual = expected + noise * (noise > -1)
    errors = abs(expected - actual).ravel()
    picture = compare(expected, actual, atol=1e-3).tensors[0].picture
    for one in (picture, *picture.channels):
        positions = np.array(one.positions)
        held = positions >= 0
        for shown, values in ((one.expected, expected), (one.actual, actual), (one.error, errors)):
            assert np.array(shown)[held] == pytest.approx(values.ravel()[positions[held]], rel=1e-3)
    assert errors.argmax() in picture.positions
    assert len(set(picture.positions) - {-1}) >= min(errors.size, 2000)
    assert picture.exact == (errors == 0).sum()
    counts = np.histogram(errors, picture.histogram_edges)[0]
    assert picture.histogram_counts == pytest.approx(counts, rel=0.01, abs=3)


@pytest.mark.parametrize(
    ("shape", "place", "options", "caption"),
    [
        ((2, 30, 20, 20), (1, 17, 3, 4), {}, "[1, 17, :, :]"),
        ((1, 40, 40, 3), (0, 3, 4, 2), {}, "[0, :, :, 2]"),
        (
            (1, 20, 20, 30),
            (0, 3, 4, 9),
            {"expected_layout": "NHWC", "actual_layout": "NHWC"},
            "[0, :, :, 9]",
        ),
    ],
)
def test_the_worst_channel_is_drawn_alone(shape, place, options, caption):
    actual = np.ones(shape)
    actual[place] = 5
    (plane,) = compare(np.ones(shape), actual, **options).tensors[0].picture.channels
    assert plane.caption == caption
    assert plane.positions[np.argmax(plane.error)] == np.ravel_multi_index(place, shape)
