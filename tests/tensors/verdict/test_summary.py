"""What a comparison says of itself must be true."""

import numpy as np
import onnx
import pytest
from mlbench import InputError, compare
from onnx import helper

VALUES, NOISE = np.random.default_rng(0).standard_normal((2, 16, 100), "float32")


def lines(found, start):
    return [line for line in found.details if line.startswith(start)]


@pytest.fixture
def graph(tmp_path):
    """a -> b -> c -> d, and p -> q."""
    nodes = [
        helper.make_node(operator, [source], [name])
        for source, name, operator in zip(
            "xabcxp", "abcdpq", ["Conv", "Relu", "Tanh", "Exp", "Abs", "Neg"], strict=True
        )
    ]
    onnx.save(helper.make_model(helper.make_graph(nodes, "net", [], [])), tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def sides(names, wrong):
    return dict.fromkeys(names, VALUES), {name: VALUES + (name in wrong) for name in names}


@pytest.mark.parametrize("options", [{}, {"min_snr_db": 60, "atol": 1e-4}, {"min_cosine": 1}])
def test_the_advised_tolerance_passes_the_whole_run(options):
    both = dict.fromkeys("ab", VALUES), {"a": VALUES + NOISE / 100, "b": VALUES + NOISE / 5}
    (line,) = lines(compare(*both, **options), "it would pass with ")
    wider = dict(part.split(": ") for part in line.removeprefix("it would pass with ").split(", "))
    assert compare(*both, **options | wider).status == "passed"


@pytest.mark.parametrize(
    ("rest", "options"),
    [
        ({"b": VALUES * np.nan}, {}),
        ({"b": VALUES[0]}, {}),
        ({}, {}),
        ({}, {"only_common": True, "min_compared": 2}),
        ({"b": VALUES, "c": VALUES}, {"strict": True}),
        ({"b": VALUES + 1}, {"stop_on_error": True}),
        ({"b": VALUES + 1}, {"per_tensor": {"b": {"atol": 0.1}}}),
    ],
)
def test_no_tolerance_is_advised_for_a_run_that_would_still_fail(rest, options):
    found = compare(dict.fromkeys("ab", VALUES), {"a": VALUES + 0.01, **rest}, **options)
    assert not lines(found, "it would pass")
    assert lines(found, "this tensor alone needs max_err: 0.01")


def test_downstream_lists_only_what_the_first_divergence_reaches(graph):
    found = compare(*sides("abcdpq", "abdpq"), graph=graph)
    assert lines(found, "downstream") == ["downstream: b"]
    assert lines(found, "also") == ["also failing, though not downstream: d, p, q"]
    assert [one.name for one in found.tensors if one.downstream] == ["b", "q"]


def test_without_a_graph_nothing_is_called_downstream(graph):
    found = compare(*sides("ab", "ab"))
    assert (found.has_graph, lines(found, ("also", "down"))) == (False, ["also failing: b"])
    found = compare(*sides("az", "az"), graph=graph)
    assert (found.has_graph, lines(found, ("also", "down"))) == (True, ["also failing: z"])
    assert "the graph lacks these" in found.warnings[0]


@pytest.mark.parametrize("names", ["zyw", "zyb"])
def test_the_graph_may_name_either_partner(graph, names):
    pairs = dict(zip(names, "abc", strict=True))
    expected = dict.fromkeys(sorted(names), VALUES)
    found = compare(expected, sides("abc", "bc")[1], pairs=pairs, graph=graph)
    assert found.message.startswith("first divergence at y (Relu), whose inputs match")


@pytest.mark.parametrize(
    ("actual", "words"),
    [
        (VALUES.astype("float16"), "half precision"),
        (VALUES + NOISE / 1000, "half precision"),
        (np.rint(VALUES * 20) / 20, "quantization"),
        (VALUES + NOISE, None),
        (VALUES + NOISE / 1e5, None),
        (VALUES * 1.002, None),
        (VALUES + (NOISE > 2.8) / 10, None),
        (np.where(NOISE > 3, np.nan, VALUES + NOISE / 1000), None),
    ],
)
def test_an_error_that_rounding_explains_points_to_replay(actual, words):
    hints = [line for line in compare(VALUES, actual, max_err=1e-6).details if "replay" in line]
    assert [words in line for line in hints] == ([True] if words else [])


@pytest.mark.parametrize(
    ("least", "status"),
    [(3, "passed"), (4, "failed"), ("75%", "passed"), ("76%", "failed"), (0.8, "failed")],
)
def test_min_compared_bounds_what_only_common_leaves_out(least, status):
    both = dict.fromkeys("abcd", VALUES), dict.fromkeys("abcx", VALUES)
    found = compare(*both, only_common=True, min_compared=least)
    assert (found.status, found.warnings) == (status, [])
    assert status == "passed" or found.message.startswith("only 3 of 4 tensors were compared")
    assert compare(*both, min_compared=least).status == "failed"
    assert "left out 1 of 4" in compare(*both, only_common=True).warnings[0]


def test_min_compared_notices_golden_files_that_are_gone():
    assert compare(VALUES, VALUES, min_compared=2).status == "failed"


@pytest.mark.parametrize(
    "options",
    [
        *({"max_mismatch": value} for value in (1, "1", 1.0, 5, "101%")),
        {"per_tensor": {"*": {"max_mismatch": 1}}},
        *({"min_compared": value} for value in (1.0, 1.5, "101%", -1, "most")),
    ],
)
def test_an_ambiguous_share_is_refused(options):
    with pytest.raises(InputError, match=r"ambiguous|neither a count|less than"):
        compare(VALUES, VALUES, **options)


def test_letting_every_value_miss_needs_a_criterion_for_the_whole():
    sides = np.int8([10, 20, 30]), np.int8([11, 21, 31])
    assert compare(*sides, max_mismatch="100%").message.startswith("nothing was judged")
    assert compare(*sides, max_mismatch="100%", top_k=1).status == "failed"
    assert compare(*sides, max_mismatch="100%", min_cosine=0.99).status == "passed"


def test_each_tensor_says_which_criteria_judged_it():
    limits = {
        "atol": 1,
        "min_cosine": 0.8,
        "min_snr_db": 50,
        "top_k": 100,
        "max_mean_bias_percent": 1e9,
    }
    (tensor,) = compare(VALUES, VALUES + 0.5, **limits).tensors
    assert [(one.option, one.limit, one.passed, one.at_least) for one in tensor.criteria] == [
        ("min_snr_db", 50, False, True),
        ("atol", 1, True, False),
        ("min_cosine", 0.8, True, True),
        ("top_k", 1, True, True),
        ("max_mean_bias_percent", 1e9, True, False),
    ]
    assert tensor.criteria[1].value == pytest.approx(0.5)
    (default,) = compare(VALUES, VALUES).tensors[0].criteria
    assert (default.option, default.value, default.limit, default.passed) == (
        "max_err",
        0,
        1e-3,
        True,
    )


@pytest.mark.parametrize("options", [{}, {"min_cosine": 0.9}, {"max_mean_bias_percent": 1}])
def test_a_nan_leaves_a_criterion_without_a_value(options):
    (tensor,) = compare(VALUES, VALUES * np.nan, **options).tensors
    (criterion,) = tensor.criteria
    assert (np.isnan(criterion.value), criterion.passed, tensor.non_finite) == (True, False, 1600)
