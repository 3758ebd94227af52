"""Puts the findings on all tensors into one verdict, in words."""

from collections.abc import Sequence

from mlbench.base.text import one_line, plural
from mlbench.tensors.outcome import Finding, Outcome
from mlbench.tensors.rules import Settings, too_few
from mlbench.tensors.verdict.remedy import common_remedy
from mlbench.tensors.wording import NAME_WIDTH, listing


def _has_own_file(finding: Finding) -> bool:
    return finding.file.startswith(finding.name)


def _names(findings: Sequence[Finding]) -> str:
    if len(findings) > 1 and len({one.file for one in findings}) == 1:
        return f"{listing([one.name for one in findings])} ({one_line(findings[0].file)})"
    return listing(
        [one.file if _has_own_file(one) else f"{one.name} ({one.file})" for one in findings]
    )


def summarise(
    outcome: Outcome,
    settings: Settings,
    *,
    labels: tuple[str, str],
    inputs_hold: bool,
    by_name: bool,
    not_reached: int,
    account: str,
    doubt: str,
) -> None:
    passed, failed, missing, extra = (
        [finding for finding in outcome.tensors if finding.status == status]
        for status in ("passed", "failed", "missing", "extra")
    )
    outcome.compared = len(passed) + sum(finding.readable for finding in failed)
    outcome.missing, outcome.extra = len(missing), len(extra)
    lacking = [] if settings.only_common else [one for one in missing if one.needs_partner]
    if failed:
        outcome.first_divergence = failed[0].file
        outcome.first_divergence_name = failed[0].name
        outcome.message = _headline(failed[0], inputs_hold)
        values_alone = not (
            not_reached
            or lacking
            or doubt
            or (extra and settings.strict)
            or too_few(settings.min_compared, outcome.compared, outcome.compared + len(missing))
            or any(finding.has_own_rule for finding in failed)
        )
        remedy = common_remedy(failed) if values_alone else ""
        outcome.details[:0] = _evidence(failed[0], remedy) + _others(failed[1:], outcome.has_graph)
    elif doubt and (passed or missing):
        outcome.message = doubt
    elif lacking:
        outcome.message = (
            f"the actual side lacks {plural(len(lacking), 'tensor')}: {_names(lacking)}"
        )
    elif not passed:
        cause = "no tensor has a partner" if missing else f"{labels[0]} holds no tensors"
        selected = (
            " that `only` and `ignore` let through" if settings.only or settings.ignore else ""
        )
        outcome.message = f"nothing to compare: {cause}{'' if missing else selected}"
    elif few := too_few(settings.min_compared, len(passed), len(passed) + len(missing)):
        outcome.message = few
    elif all(finding.excused for finding in passed):
        outcome.message = "nothing was judged: max_mismatch lets every value miss"
    elif extra and settings.strict:
        outcome.message = f"{plural(len(extra), 'tensor')} that nothing expects: {_names(extra)}"
    else:
        outcome.status = "passed"
        outcome.message = _all_well(passed, len(missing) + len(extra))
    if outcome.status == "failed" or missing or extra or by_name:
        outcome.details.append(_counts(outcome, len(failed), by_name, not_reached))
    outcome.details += filter(None, [account or _advice(outcome, bool(lacking and not failed))])
    for words, group in (
        ("missing from the actual side", missing),
        ("only on the actual side", extra),
    ):
        if group and _names(group) not in outcome.message:
            outcome.details.append(f"{words}: {_names(group)}")
    left_out = any(one.needs_partner for one in missing)
    if left_out and outcome.status == "passed" and settings.min_compared is None:
        outcome.warnings.append(
            f"only_common left out {len(missing):,} of {len(passed) + len(missing):,} tensors; "
            "`min_compared` sets how many must be compared"
        )
    _warn(outcome, passed)


def _advice(outcome: Outcome, only_lacks: bool) -> str:
    if min(outcome.missing, outcome.extra) > 1:
        return "If a converter renamed the tensors, `pair_by: value` finds their partners."
    if only_lacks and outcome.compared:
        return "If operators were fused, `only_common` compares those that remain."
    return ""


def _warn(outcome: Outcome, passed: Sequence[Finding]) -> None:
    for words in dict.fromkeys(words for one in outcome.tensors for words in one.warnings):
        concerned = [one for one in outcome.tensors if words in one.warnings]
        outcome.warnings.append(f"{words}: {_names(concerned)}")
    if lax := [finding for finding in passed if finding.zeros_would_pass]:
        outcome.warnings.append(
            f"the tolerance is so wide that all zeros would pass: {_names(lax)}"
        )
    if passed and all(0 in finding.shape for finding in passed):
        outcome.warnings.append(f"no values were compared, as these are empty: {_names(passed)}")


def _headline(first: Finding, inputs_hold: bool) -> str:
    if not first.readable:
        return one_line(first.message)
    operator = f" ({one_line(first.operator, NAME_WIDTH)})" if first.operator else ""
    inputs = ", whose inputs match" if inputs_hold else ""
    misfit = first.message if first.max_error is None else ""  # of shape or dtype
    cause = first.pattern.description if first.pattern else misfit
    pattern = f": {cause}" if cause else ""
    return f"first divergence at {one_line(first.name, NAME_WIDTH)}{operator}{inputs}{pattern}"


def _evidence(first: Finding, remedy: str) -> list[str]:
    lines = [first.message] if first.max_error is not None or first.pattern else []
    if first.pattern and first.pattern.name == "transpose":
        lines.append("If that is intended, give `expected_layout` and `actual_layout`.")
    if remedy:
        lines.append(f"it would pass with {remedy}")
    elif first.would_pass:
        lines.append(f"this tensor alone needs {first.would_pass}")
    if first.explained_by:
        lines.append(
            f"the error is of the size that {first.explained_by} explains. If the device computes "
            "so, `mlbench replay MODEL ACTUAL` judges each operator, with no tolerance to set."
        )
    if first.partner:
        partner = one_line(first.partner, NAME_WIDTH)
        lines.append(f"its partner is {partner}, paired by {first.paired_by}")
    if first.readable and (first.actual_file or not _has_own_file(first)):
        lines.append(one_line(f"in {' and '.join(filter(None, (first.file, first.actual_file)))}"))
    return lines


def _others(failed: Sequence[Finding], has_graph: bool) -> list[str]:
    groups: dict[str, list[str]] = {}
    for finding in failed:
        if finding.follows_first:
            words = "downstream"
        elif has_graph and finding.in_graph:
            words = "also failing, though not downstream"
        else:
            words = "also failing"
        groups.setdefault(words, []).append(finding.name)
    return [f"{words}: {listing(groups[words])}" for words in sorted(groups, reverse=True)]


def _all_well(passed: Sequence[Finding], unpaired: int) -> str:
    words = f"{plural(len(passed), 'tensor')} match{'es' if len(passed) == 1 else ''}"
    bounded = [
        (one.max_error / one.limit, at)
        for at, one in enumerate(passed)
        if one.max_error and one.limit
    ]
    if bounded:
        nearest = passed[max(bounded)[1]]
        words += f" (largest error {nearest.max_error:.3g}, limit {nearest.limit:g})"
    return words + (f"; {unpaired:,} had no partner" if unpaired else "")


def _counts(outcome: Outcome, failed: int, by_name: bool, not_reached: int) -> str:
    counts = {
        "failed": failed,
        "missing": outcome.missing,
        "extra": outcome.extra,
        "not reached after the first failure": not_reached,
    }
    compared = (
        f"{plural(outcome.compared, 'tensor')} compared{', paired by name' if by_name else ''}"
    )
    return ", ".join([compared, *(f"{count:,} {what}" for what, count in counts.items() if count)])
