"""A whole comparison: list, pair, order, judge, then diagnose what failed first."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from typing import Any

from mlbench.tensors.compare.judge import judge
from mlbench.tensors.compare.operands import open_pair
from mlbench.tensors.graph import Flow, Graph, read_graph
from mlbench.tensors.outcome import Finding, Outcome
from mlbench.tensors.pairing.partners import Pairing, pair
from mlbench.tensors.pairing.saved import unique_keys, write_pairs
from mlbench.tensors.rules import Settings, matches
from mlbench.tensors.sides import Side, list_side
from mlbench.tensors.tensor import BadTensor, Tensor
from mlbench.tensors.threads import cores, in_threads
from mlbench.tensors.verdict.declared import settle
from mlbench.tensors.verdict.mean_bias import judge_mean_bias
from mlbench.tensors.verdict.summary import summarise
from mlbench.tensors.verdict.unused import unused, used_by
from mlbench.tensors.wording import listing

SMALL_BYTES = 1 << 19
"""Under this, a tensor's time goes to Python, and threads only get in each other's way."""
LARGE_BYTES = 1 << 24
"""From this on, the threads share one tensor."""
DIAGNOSED_TENSORS = 10
DIAGNOSED_BYTES = 1 << 27
"""Once this much is diagnosed, no further tensor is. The first divergence always is."""

Pair = tuple[Tensor, Tensor]


def run(
    expected: Any,
    actual: Any,
    settings: Settings,
    *,
    blame_actual: bool = False,
    diagnose: bool = True,
    save_pairs: Any = None,
) -> Outcome:
    """With `blame_actual`, an actual file that cannot be read fails instead of raising."""
    left, right = list_side(expected, "expected", settings), list_side(actual, "actual", settings)
    model = _model(settings)
    pairing = _pair(left, right, settings, model)
    _refuse_unreadable(left, pairing, settings, blame_actual)
    flow = Flow(left.tensors, right.tensors, pairing.partners, model)
    ordered = [tensor for tensor in flow.ordered() if tensor in pairing.partners]
    pairs = [(tensor, partner) for tensor in ordered if (partner := pairing.partners[tensor])]
    if save_pairs and pairs:
        keys = unique_keys(left.tensors) | unique_keys(right.tensors)
        write_pairs(save_pairs, {keys[one]: keys[other] for one, other in pairs})
    if pairs:
        settle(pairs, [one for one in ordered if not pairing.partners[one]], settings)
    judged = _judge_all(pairs, settings, blame_actual)
    findings = {tensor: finding for (tensor, _), finding in zip(pairs, judged, strict=False)}
    outcome = Outcome(warnings=_warnings(left, pairing, flow, settings), has_graph=bool(flow.nodes))
    outcome.details += judge_mean_bias(judged)
    failing = [tensor for tensor, finding in findings.items() if finding.status == "failed"]
    passing = [tensor for tensor, finding in findings.items() if finding.status == "passed"]
    if failing:
        _trace(flow, failing, passing, findings)
    if len(judged) == len(pairs):
        outcome.warnings += map(_text, unused(settings, findings))
    if flow.nodes and (outside := [_text(one.name) for one in failing if one not in flow.nodes]):
        words = "the graph lacks these, so their place in the order is unknown"
        outcome.warnings.append(f"{words}: {listing(outside)}")
    if diagnose and failing:
        _diagnose([one for one in pairs if one[0] in findings], findings, settings)
    for tensor in ordered:
        if not (partner := pairing.partners[tensor]):
            findings[tensor] = _finding(tensor, "missing", "the actual side does not have it")
            findings[tensor].needs_partner = tensor not in pairing.inner
            if tensor in pairing.possible_outputs:
                findings[tensor].warnings = ("without `graph`, these missing ones may be outputs",)
        elif tensor in findings and tensor in pairing.how:
            findings[tensor].partner = _text(partner.name)
            findings[tensor].paired_by = pairing.how[tensor]
        if tensor in findings:
            findings[tensor].operator = _text(flow.operator(tensor))
            outcome.tensors.append(findings[tensor])
    outcome.tensors += map(_extra, pairing.extra)
    summarise(
        outcome,
        settings,
        labels=(_text(left.label), _text(right.label)),
        inputs_hold=bool(failing) and flow.inputs_hold(failing[0], passing),
        by_name=pairing.by_name,
        account=pairing.account,
        doubt=_text(pairing.doubt or _surplus(left, pairing)),
        not_reached=len(pairs) - len(judged),
    )
    return outcome


def _pair(expected: Side, actual: Side, settings: Settings, model: Graph | None) -> Pairing:
    if not settings.by_value:
        return pair(expected, actual, settings)
    from mlbench.tensors.pairing.by_value import pair_by_value

    return pair_by_value(expected, actual, settings, model)


def _surplus(expected: Side, pairing: Pairing) -> str:
    """A longer list, such as one more detection, is another output and not one more tensor."""
    lists = {
        (partner.file, partner.item.rpartition(".")[0]): tensor.file
        for tensor, partner in pairing.partners.items()
        if partner and partner.item and tensor.item == partner.item
    }
    known = {(tensor.file, tensor.item) for tensor in expected.tensors}
    for extra in pairing.extra:
        file = lists.get((extra.file, extra.item.rpartition(".")[0]))
        if extra.item and file is not None and (file, extra.item) not in known:
            return f"a list in {extra.file} is longer than expected: it also has {extra.item}"
    return ""


def _trace(
    flow: Flow, failing: list[Tensor], passing: list[Tensor], findings: dict[Tensor, Finding]
) -> None:
    downstream = flow.downstream(failing, passing)
    from_first = flow.reached(failing[:1], failing, passing)
    for tensor in failing:
        finding = findings[tensor]
        finding.in_graph = tensor in flow.nodes
        finding.downstream = finding.readable and tensor in downstream
        finding.follows_first = finding.readable and tensor in from_first


def _refuse_unreadable(
    expected: Side, pairing: Pairing, settings: Settings, blame_actual: bool
) -> None:
    for tensor in expected.tensors:
        # What a broken file holds is unknown, so `only` cannot rule it out by a tensor's name.
        if tensor.error and not settings.ignores(tensor) and _may_matter(tensor, settings):
            raise tensor.error
    for partner in () if blame_actual else (*pairing.partners.values(), *pairing.extra):
        if partner and partner.error:
            raise partner.error


def _may_matter(broken: Tensor, settings: Settings) -> bool:
    one_named_by_its_file = broken.file.endswith((".npy", ".txt", ".csv", ".raw"))
    return settings.selects(broken) or not one_named_by_its_file


def _model(settings: Settings) -> Graph | None:
    if settings.graph is None:
        return None
    return read_graph(settings.graph)


def _text(text: str) -> str:
    """Can go into JSON, even if it is a file name that is not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _finding(tensor: Tensor, status: Any, message: str = "") -> Finding:
    finding = Finding(_text(tensor.name), _text(tensor.file), status, message=message)
    finding.dtype, finding.shape = tensor.dtype.name if tensor.dtype else "", tensor.shape or ()
    return finding


def _mark_unreadable(finding: Finding, tensor: Tensor, error: BadTensor) -> Finding:
    finding.status, finding.readable = "failed", False
    finding.message = _text(f"cannot read {tensor.file}: {error.cause}")
    return finding


def _extra(tensor: Tensor) -> Finding:
    finding = _finding(tensor, "extra", "only the actual side has it")
    return _mark_unreadable(finding, tensor, tensor.error) if tensor.error else finding


def _judge_pair(settings: Settings, blame_actual: bool, threads: int, both: Pair) -> Finding:
    expected, actual = both
    finding = _finding(expected, "passed")
    if actual.file != expected.file:
        finding.actual_file = _text(actual.file)
    if actual.error:
        return _mark_unreadable(finding, actual, actual.error)
    rule = settings.rule_for(expected)
    finding.has_own_rule = rule is not settings.rule
    try:
        with ExitStack() as resources:
            left, right = open_pair(expected, actual, rule, resources)
            if left_out := left.left_out or right.left_out:
                finding.warnings += (f"{left_out} is taken for no data",)
            judge(left, right, rule, finding, threads)
            finding.used = used_by(left, right, rule, finding)
    except BadTensor as error:
        if not blame_actual or error.path != actual.path:
            raise
        _mark_unreadable(finding, actual, error)
    return finding


def _sharing(both: Pair) -> tuple[int, int]:
    """The threads across such tensors, and the threads within one."""
    size = both[0].stored_bytes
    if size < SMALL_BYTES:
        return 1, 1
    sequential = any(tensor.load or tensor.fortran for tensor in both)
    return (cores(), 1) if size < LARGE_BYTES or sequential else (1, cores())


def _judge_all(pairs: Sequence[Pair], settings: Settings, blame_actual: bool) -> list[Finding]:
    def last(finding: Finding) -> bool:
        return settings.stop_on_error and finding.status == "failed"

    turns = pairs if settings.stop_on_error else sorted(pairs, key=_sharing)
    found: dict[Pair, Finding] = {}
    for (across, within), group in groupby(turns, _sharing):
        alike = list(group)
        work: Callable[[Pair], Finding] = partial(_judge_pair, settings, blame_actual, within)
        findings = in_threads(work, alike, across, last)
        found.update(zip(alike, findings, strict=False))
        if last(findings[-1]):
            break
    return [found[both] for both in pairs if both in found]


def _diagnose(pairs: Sequence[Pair], findings: dict[Tensor, Finding], settings: Settings) -> None:
    failing = [
        (expected, actual)
        for expected, actual in pairs
        if findings[expected].status == "failed" and findings[expected].readable
    ]
    chosen: list[Pair] = []
    size = 0
    for both in sorted(failing, key=lambda both: findings[both[0]].downstream)[:DIAGNOSED_TENSORS]:
        size += both[0].stored_bytes
        if size <= DIAGNOSED_BYTES or not chosen:
            chosen.append(both)

    within = min(cores(), 4) if len(chosen) == 1 else 1

    def diagnose_pair(both: Pair) -> None:
        from mlbench.tensors.diagnosis.diagnose import diagnose

        rule = settings.rule_for(both[0])
        with ExitStack() as resources:
            diagnose(*open_pair(*both, rule, resources), rule, findings[both[0]], within)

    in_threads(diagnose_pair, chosen, min(cores(), 2))


def _warnings(expected: Side, pairing: Pairing, flow: Flow, settings: Settings) -> list[str]:
    warnings = []
    if files := sorted({*expected.passed_over, *pairing.foreign}):
        warnings.append(f"not compared, as they are not tensors: {listing(files)}")
    if pairing.renamed:
        files = [tensor.file for tensor in pairing.renamed]
        warnings.append(f"paired by file, though the tensors' names differ: {listing(files)}")
    if settings.graph and expected.tensors and not flow.nodes:
        warnings.append(f"no tensor has a name from {settings.graph}, so natural order is used")
    for option in ("per_tensor", "only"):
        warnings += [
            f'the pattern "{pattern}" of {option} matches no expected tensor'
            for pattern in getattr(settings, option)
            if not any(matches(pattern, tensor) for tensor in expected.tensors)
        ]
    return list(map(_text, warnings))
