"""`mlbench compare`. A plain comparison that passes never waits for pydantic to load."""

import gc
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from mlbench.tensors.outcome import Outcome

FAILURES_SHOWN = 20

_BOUNDS = ("max_err", "atol", "rtol", "min_cosine", "min_snr_db", "min_psnr_db", "max_kl")
_NUMBER = re.compile(r"\d{1,9}(\.\d*)?(e-\d+)?", re.ASCII)

# The key of the `tensors` check, what it takes (nothing for a switch), and its help.
_FLAGS = (
    ("atol", "X", "Pass an element when |a-b| <= atol + rtol * |expected|."),
    ("rtol", "X", "See --atol."),
    ("max_ulp", "N", "Bound on the distance in representable floats."),
    ("min_cosine", "X", "Least cosine similarity."),
    ("min_snr_db", "DB", "Least signal-to-noise ratio."),
    ("min_psnr_db", "DB", "Least peak signal-to-noise ratio."),
    ("top_k", "K", "The K largest values of each row must lie at the same places."),
    ("max_mean_bias_percent", "X", "Bound on MindSpore Lite's mean bias."),
    ("max_kl", "NATS", "Bound on the mean KL divergence of the rows' softmax."),
    ("labels", "FILE", "The right class, or the next token, for each row."),
    ("min_accuracy", "SHARE", "Least top-1 accuracy against --labels, such as 75%."),
    ("max_accuracy_drop", "SHARE", "Bound on the loss of top-1 accuracy, such as 1%."),
    ("max_perplexity_ratio", "X", "Bound on actual over expected perplexity on --labels."),
    ("int_tolerance", "N", "Bound on |a-b| for two integer tensors.  [default: 0]"),
    ("max_mismatch", "SHARE", "The share of elements that may miss, such as 0.1%."),
    ("allow_nan", "", "Pass a NaN where the other side has one too."),
    ("dtype", "NAME", "The dtype of raw or text files, or of bits saved as another type."),
    ("expected_dtype", "NAME", "--dtype for the expected side alone."),
    ("actual_dtype", "NAME", "--dtype for the actual side alone."),
    ("shape", "DIMS", "The shape of raw and text files, such as 1x3x224x224."),
    ("expected_layout", "AXES", "The order of the expected side's axes, such as NCHW."),
    ("actual_layout", "AXES", "The order of the actual side's axes, such as NHWC."),
    ("scale", "X", "Compare integers as (value - zero point) * scale."),
    ("zero_point", "N", "See --scale."),
    ("expected_scale", "X", "--scale for the expected side alone."),
    ("expected_zero_point", "N", "--zero-point for the expected side alone."),
    ("actual_scale", "X", "--scale for the actual side alone."),
    ("actual_zero_point", "N", "--zero-point for the actual side alone."),
    ("pair_by", "auto|file|name|value", "How tensors find their partners.  [default: auto]"),
    ("only_common", "", "Do not fail for tensors that the actual side lacks."),
    ("min_compared", "N|SHARE", "How many expected tensors must have a partner."),
    ("strict", "", "Fail for tensors that only the actual side has."),
    ("graph", "MODEL.onnx", "Take the order of execution from this model."),
)
_REPEATED = (
    ("--only", "only", "PATTERN", "Compare only tensors of such a name or file."),
    ("--ignore", "ignore", "PATTERN", "Leave out tensors of such a name or file."),
    ("--pair", "pairs", "EXPECTED=ACTUAL", "Compare these two, by name or file."),
    ("--per-tensor", "per_tensor", "PATTERN:KEY=VALUE", "An option for some tensors only."),
)


def _comparison_flags(function: Callable[..., None]) -> Callable[..., None]:
    for flag, key, takes, words in reversed(_REPEATED):
        add = click.option(flag, key, metavar=takes, multiple=True, help=f"{words} Repeatable.")
        function = add(function)
    for key, takes, words in reversed(_FLAGS):
        flag = f"--{key.replace('_', '-')}"
        function = click.option(flag, metavar=takes, is_flag=not takes, help=words)(function)
    return function


@click.command("compare")
@click.argument("expected", type=click.Path(readable=False))
@click.argument("actual", type=click.Path(readable=False))
@click.option(
    "-e",
    "--max-err",
    metavar="X",
    help="Bound on |a-b| / max(|a|, |b|, 1) for floats.  [default: 1e-3]",
)
@click.option("-s", "--stop-on-error", is_flag=True, help="Stop at the first tensor that fails.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a report.")
@click.option("--pairs", "pairs_file", metavar="FILE", help="Compare the pairs in this file.")
@click.option("--save-pairs", metavar="FILE", help="Write the pairs that were found, for --pairs.")
@_comparison_flags
def command(
    expected: str, actual: str, as_json: bool, junit: Path | None, html: Path | None, **flags: Any
) -> None:
    """Compare two tensors, or two folders of them, and say where they diverge.

    Reads .npy, .npz, safetensors, ONNX TensorProto, runtimes' dumps, raw .bin and .raw, and text.

    \b
    Examples:
      mlbench compare golden/ out/ --html report.html
      mlbench compare golden.npz out.npz --graph model.onnx --per-tensor 'logits:top_k=5'
      mlbench compare onnx.npz ncnn.npz --pair-by value --save-pairs pairs.json

    Exit codes: 0 they match, 1 they differ, 2 bad input.
    """
    save_pairs = flags.pop("save_pairs")
    options = _options(flags)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on our cores
    gc.disable()  # NumPy's modules hold no garbage, and searching them slows a short run
    from mlbench.tensors.rules import Settings
    from mlbench.tensors.verdict import engine

    gc.freeze()
    gc.enable()
    outcome = engine.run(expected, actual, Settings.of(options), save_pairs=save_pairs)
    click.echo(outcome.stored().model_dump_json(indent=1) if as_json else _text(outcome))
    if junit or html:
        _write_reports(outcome, f"{expected} against {actual}", junit, html)
    sys.exit(0 if outcome.status == "passed" else 1)


def _options(flags: dict[str, Any]) -> dict[str, Any]:
    given = {
        key: value
        for key, value in flags.items()
        if value is not None and value is not False and value != ()
    }
    if all(_is_plain(key, value) for key, value in given.items()):
        return {key: float(value) if key in _BOUNDS else value for key, value in given.items()}
    from mlbench.tensors.options import validated

    if "pairs_file" in given:
        if "pairs" in given:
            raise click.UsageError("Give --pair or --pairs, not both.")
        given["pairs"] = given.pop("pairs_file")
    elif "pairs" in given:
        chosen = {_split(text, "=", "--pair") for text in given["pairs"]}
        given["pairs"] = dict(sorted(chosen))
        if len(given["pairs"]) < len(chosen):
            raise click.BadParameter("an expected tensor has two partners.", param_hint="--pair")
    rules: dict[str, dict[str, str]] = {}
    for text in given.pop("per_tensor", ()):
        target, value = _split(text, "=", "--per-tensor")
        pattern, key = _split(target, ":", "--per-tensor")
        rules.setdefault(pattern, {})[key.replace("-", "_")] = value
    return validated(given | {"per_tensor": rules})


def _is_plain(key: str, value: Any) -> bool:
    """A switch or a simple number, which needs no validation."""
    if key not in _BOUNDS:
        return value is True or (key, value) == ("pair_by", "value")
    return bool(_NUMBER.fullmatch(value)) and (key != "min_cosine" or float(value) <= 1)


def _split(text: str, sign: str, flag: str) -> tuple[str, str]:
    left, _, right = text.rpartition(sign)
    if not left or not right:
        form = next(takes for name, _, takes, _ in _REPEATED if name == flag)
        raise click.BadParameter(f'"{text}" is not of the form {form}.', param_hint=flag)
    return left, right


def _text(outcome: "Outcome") -> str:
    from mlbench.base.text import one_line

    lines = [f"{outcome.status.upper()} {outcome.message}"]
    lines += [f"  {line}" for line in outcome.details]
    others = [finding for finding in outcome.tensors if finding.status == "failed"][1:]
    for finding in others[:FAILURES_SHOWN]:
        word = "downstream" if finding.downstream and outcome.has_graph else "FAILED"
        lines.append(f"{word} {one_line(finding.name, 120)}: {finding.message}")
    if len(others) > FAILURES_SHOWN:
        lines.append(f"and {len(others) - FAILURES_SHOWN:,} more; --json and --html list them all")
    lines += [f"warning: {warning}" for warning in outcome.warnings]
    # Names come from the files, and this text often lands in a workflow's log.
    return "\n".join(one_line(line).replace("##[", "## [") for line in lines)


def _write_reports(outcome: "Outcome", name: str, junit: Path | None, html: Path | None) -> None:
    from mlbench.base.text import one_line
    from mlbench.cli.lone_reports import write_reports
    from mlbench.reports.comparison import as_run

    write_reports(as_run(outcome.stored(), one_line(name)), junit, html)
