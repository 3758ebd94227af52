"""The criteria that judge a tensor as a whole: each is one figure against one limit."""

from contextlib import ExitStack
from typing import NamedTuple

from mlbench.base.errors import InputError
from mlbench.base.text import one_line
from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.compare.sums import Sums
from mlbench.tensors.compare.top_k import row_length
from mlbench.tensors.outcome import Finding
from mlbench.tensors.rules import LABEL_CRITERIA, Rule
from mlbench.tensors.tensor import shape_text


class Whole(NamedTuple):
    figure: str
    words: str
    digits: int = 3
    unit: str = ""
    """With `%`, the figure is a share."""
    beside: tuple[str, ...] = ()
    """The figures that it is made of."""


WHOLE = {
    "min_cosine": Whole("cosine", "cosine {}", 6),
    "min_snr_db": Whole("snr_db", "SNR {} dB"),
    "min_psnr_db": Whole("psnr_db", "PSNR {} dB"),
    "max_kl": Whole("kl", "KL divergence {}"),
    "min_accuracy": Whole("accuracy", "accuracy {}", 4, "%", ("expected_accuracy",)),
    "max_accuracy_drop": Whole(
        "accuracy_drop", "the drop in accuracy, {},", 3, "%", ("expected_accuracy", "accuracy")
    ),
    "max_perplexity_ratio": Whole(
        "perplexity_ratio", "perplexity ratio {}", 5, "", ("expected_perplexity", "perplexity")
    ),
}
_CANNOT_DROP = (
    "max_accuracy_drop cannot fail where the expected side's own accuracy is no higher; "
    "check that the labels count from 0 and are in order for these"
)


def near_a_limit(sums: Sums, rule: Rule) -> bool:
    """So near that sums from float32 could give another verdict than those from float64."""
    figures = sums.figures()
    cosine = 1e-5 * min(1, sums.noise / sums.signal) if sums.signal else 0
    return any(
        abs(figures[WHOLE[key].figure] - limit) < doubt
        for key, doubt in (("min_cosine", cosine), ("min_snr_db", 1e-4), ("min_psnr_db", 1e-4))
        if (limit := getattr(rule, key)) is not None
    )


def task_figures(
    expected: Operand, actual: Operand, rule: Rule, finding: Finding
) -> dict[str, float]:
    from mlbench.tensors.compare import task
    from mlbench.tensors.compare.labels import open_labels

    length, name = row_length(expected.shape), one_line(finding.name)
    softmax = rule.names_any(("max_kl", "max_perplexity_ratio"))
    if softmax and (expected.integral or actual.integral):
        raise InputError(
            f"{name} holds integers, whose softmax depends on their scale.",
            "Give `scale`, or put the criterion under `per_tensor` for the logits alone.",
        )
    with ExitStack() as resources:
        labelled = rule.names_any(LABEL_CRITERIA)
        labels = open_labels(rule, finding.name, expected, resources) if labelled else None
        sides = (expected.values, actual.values, expected.size)
        if labels and expected.integral and labels.size == expected.size:
            scores = task.score_classes(*sides, labels.values)
        elif length == 1 or not expected.size:
            raise InputError(
                f"{name} {shape_text(expected.shape)} has no rows of logits.",
                "Put the criterion under `per_tensor` for the logits alone.",
            )
        else:
            scores = task.score(*sides, length, labels.values if labels else None)
    if softmax and scores.like_probabilities:
        finding.warnings += ("a second softmax hides differences, and these are probabilities",)
    figures, drop = scores.figures(), rule.max_accuracy_drop
    if drop is not None and figures["expected_accuracy"] <= drop:
        finding.warnings += (_CANNOT_DROP,)
    return figures
