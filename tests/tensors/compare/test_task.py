"""KL, accuracy and perplexity, against whole arrays of float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlbench import InputError, compare
from mlbench.tensors.compare import task

LOGITS = np.float32(np.eye(4)[[0, 1, 2, 3] * 25] * 3)
LABELS = np.array([0, 1, 2, 3] * 25)


def log_softmax(logits):
    shifted = logits.astype("float64") - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def with_wrong_rows(count):
    logits = LOGITS.copy()
    logits[:count] = np.roll(logits[:count], 1, axis=1)
    return logits


@given(
    st.integers(0, 2**32),
    st.tuples(st.integers(1, 3), st.integers(1, 4), st.integers(2, 12)),
    st.sampled_from(["float16", "float32", "float64"]),
    st.sampled_from([0.01, 1, 20]),
    st.sampled_from([None, -np.inf, -3.4e38]),
    st.sampled_from([5, 30, 1 << 15]),
)
def test_the_figures_agree_with_the_oracle(seed, shape, dtype, spread, mask, piece):
    random = np.random.default_rng(seed)
    expected, noise = random.standard_normal((2, *shape)) * spread
    actual = expected + noise / 2
    labels = random.integers(1, shape[-1], shape[:-1])
    labels.flat[1::3] = -100
    if mask:
        expected[..., 0] = actual[..., 0] = mask
    with np.errstate(all="ignore"), pytest.MonkeyPatch.context() as patch:
        expected, actual = expected.astype("float32"), actual.astype(dtype)
        patch.setattr(task, "PIECE", piece)
        limits = {"max_kl": 1e9, "max_accuracy_drop": "100%", "max_perplexity_ratio": 1e300}
        (tensor,) = compare(expected, actual, labels=labels, **limits).tensors
        p, q = log_softmax(expected), log_softmax(actual)
        kl = np.where(np.exp(p) > 0, np.exp(p) * (p - q), 0).sum(axis=-1).mean()
    kept = labels != -100
    right = [(one.argmax(axis=-1) == labels)[kept].mean() for one in (expected, actual)]
    loss = [-one[kept][np.arange(kept.sum()), labels[kept]].mean() for one in (p, q)]
    assert tensor.status == "passed"
    assert tensor.figures == pytest.approx(
        {
            "kl": kl,
            "expected_accuracy": right[0],
            "accuracy": right[1],
            "accuracy_drop": right[0] - right[1],
            "expected_perplexity": np.exp(loss[0]),
            "perplexity": np.exp(loss[1]),
            "perplexity_ratio": np.exp(loss[1] - loss[0]),
        },
        rel=1e-9,
        abs=1e-12,
    )


def test_logits_that_pass_cosine_fail_kl():
    expected = np.full((2, 1000), 100.0)
    actual = expected.copy()
    expected[:, 0], actual[:, 1] = 150, 150
    assert compare(expected, actual, min_cosine=0.999).status == "passed"
    assert "KL divergence 50" in compare(expected, actual, max_kl=0.1).tensors[0].message


@pytest.mark.parametrize(
    ("option", "holds", "misses"),
    [
        ("min_accuracy", "57%", "57.1%"),
        ("max_accuracy_drop", "43%", "42.9%"),
        ("max_perplexity_ratio", 3.64, 3.63),
    ],
)
def test_each_criterion_passes_at_its_limit_and_fails_past_it(option, holds, misses):
    sides = (LOGITS, with_wrong_rows(43))
    assert compare(*sides, labels=LABELS, **{option: holds}).status == "passed"
    (tensor,) = compare(*sides, labels=LABELS, **{option: misses}).tensors
    assert (tensor.status, tensor.criteria[0].passed) == ("failed", False)
    key, value = tensor.would_pass.split(": ")
    assert compare(*sides, labels=LABELS, **{key: value}).status == "passed"


def test_a_class_that_only_the_actual_side_masks_is_infinitely_far():
    actual = LOGITS.copy()
    actual[0, 0] = -np.inf
    assert compare(LOGITS, actual, max_kl=1e9).tensors[0].figures["kl"] == np.inf
    actual[0, 0] = np.nan
    assert compare(LOGITS, actual, labels=LABELS, min_accuracy="1%").status == "failed"


def test_quantized_logits_and_plain_classes_are_judged_by_accuracy():
    options = {"labels": LABELS, "max_accuracy_drop": "2%"}
    for convert in (np.int8, lambda logits: logits.argmax(axis=1)):
        sides = [convert(with_wrong_rows(count)) for count in (0, 2, 3)]
        assert compare(sides[0], sides[1], **options).status == "passed"
        assert compare(sides[0], sides[1], int_tolerance=0, **options).status == "failed"
        assert compare(sides[0], sides[2], **options).status == "failed"


def test_labels_come_from_any_format_and_by_the_outputs_name(tmp_path):
    rows = "".join(f"{at},{label}\n" for at, label in enumerate(LABELS))
    (tmp_path / "labels.csv").write_text(f"id,label\n{rows}")
    np.savez(tmp_path / "labels.npz", other=LABELS[::-1], y=LABELS)
    for name in ("labels.csv", "labels.npz"):
        rules = {"y": {"labels": tmp_path / name, "min_accuracy": "90%"}}
        found = compare({"y": LOGITS}, {"y": with_wrong_rows(10)}, per_tensor=rules)
        assert found.tensors[0].figures["accuracy"] == 0.9


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        (LOGITS, {"min_accuracy": 0.5}, "needs `labels`"),
        (LOGITS, {"labels": LABELS}, "judges nothing"),
        (LOGITS, {"labels": LABELS[1:], "min_accuracy": 0.5}, "99 labels, and .* 100 rows"),
        (LOGITS, {"labels": LOGITS, "min_accuracy": 0.5}, "400 labels"),
        (LOGITS, {"labels": LABELS + 1, "min_accuracy": 0.5}, "label 3 is 4, which is no class"),
        (LOGITS, {"labels": LABELS - 1, "min_accuracy": 0.5}, "label 0 is -1"),
        (LOGITS, {"labels": LABELS / 2, "min_accuracy": 0.5}, "label 1 is 0.5"),
        (LOGITS, {"labels": LABELS * 0 - 100, "min_accuracy": 0.5}, "no row has a label"),
        (LOGITS, {"labels": {"a": LABELS, "b": LABELS}, "min_accuracy": 0.5}, "no labels for"),
        (LOGITS, {"labels": LABELS, "max_accuracy_drop": 1}, "ambiguous"),
        (np.int8(LOGITS), {"max_kl": 1}, "Give `scale`"),
        ([[1.0]], {"max_kl": 1}, "no rows of logits"),
        (np.zeros((0, 4)), {"max_kl": 1}, "no rows of logits"),
    ],
)
def test_a_criterion_that_cannot_judge_is_refused(values, options, words):
    with pytest.raises(InputError, match=words):
        compare(values, values, **options)


def test_probabilities_in_place_of_logits_get_a_warning():
    shares = np.exp(log_softmax(LOGITS))
    assert "probabilities" in compare(shares, shares, max_kl=0.1).warnings[0]
    assert not compare(LOGITS, LOGITS, max_kl=0.1).warnings


@pytest.mark.parametrize("at", [0, 50, 99])
def test_one_wrong_class_counts_in_any_piece(monkeypatch, at):
    monkeypatch.setattr(task, "PIECE", 40)
    actual = np.where(np.arange(100) == at, 9, LABELS)
    (tensor,) = compare(LABELS, actual, labels=LABELS, min_accuracy="99.5%").tensors
    assert (tensor.status, tensor.figures["accuracy"]) == ("failed", 0.99)


@pytest.mark.parametrize("label", [0.25, 0.75, 4, -101])
def test_a_label_that_is_no_class_is_refused_in_the_last_piece_too(monkeypatch, label):
    monkeypatch.setattr("mlbench.tensors.compare.labels.PIECE", 40)
    with pytest.raises(InputError, match="label 99 is"):
        compare(LOGITS, LOGITS, labels=np.r_[LABELS[:-1], label], min_accuracy="50%")


def test_of_equal_logits_the_first_is_the_answer_however_a_row_is_cut(monkeypatch):
    monkeypatch.setattr(task, "PIECE", 2)
    found = compare(LOGITS[2:3], LOGITS[2:3] * 0, labels=[2], min_accuracy="50%")
    assert found.status == "failed"


@pytest.mark.parametrize("options", [{"max_kl": 0.1}, {"top_k": 1}])
def test_a_nan_that_is_allowed_does_not_outrank_the_other_classes(options):
    found = compare([[np.nan, 5, 0]], [[np.nan, 0, 5]], allow_nan=True, **options)
    assert found.status == "failed"


def test_a_reference_that_rules_out_the_label_gives_no_perplexity_ratio_to_pass():
    found = compare([[-np.inf, 1, 2]], [[-3.4e38, 1, 2]], labels=[0], max_perplexity_ratio=1.1)
    assert found.status == "failed"


def test_integers_on_one_side_alone_have_no_softmax_either():
    for sides in ((LOGITS, np.int8(LOGITS)), (np.int8(LOGITS), LOGITS)):
        with pytest.raises(InputError, match="holds integers"):
            compare(*sides, max_kl=1)


def test_a_lone_score_is_not_cut_down_to_a_class():
    with pytest.raises(InputError, match="no rows of logits"):
        compare([0.1], [0.9], labels=[0], min_accuracy="100%")


@pytest.mark.parametrize("as_classes", [False, True])
def test_a_drop_in_accuracy_that_cannot_fail_gets_a_warning(as_classes):
    classes = np.arange(20) % 4
    output = classes if as_classes else np.eye(5, dtype="float32")[classes]
    for labels, warned in ((classes, False), (classes + 1, True)):
        result = compare(output, output, labels=labels, max_accuracy_drop="1%")
        assert any("count from 0" in warning for warning in result.warnings) == warned


def test_a_class_in_a_later_piece_of_its_row_is_counted_as_right(monkeypatch):
    monkeypatch.setattr(task, "PIECE", 2)
    found = compare(LOGITS[3:4], LOGITS[:1], labels=[3], max_accuracy_drop="50%")
    assert (found.status, found.tensors[0].figures["accuracy_drop"]) == ("failed", 1)
