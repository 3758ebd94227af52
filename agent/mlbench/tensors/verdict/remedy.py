"""The tolerance under which a whole comparison would pass, where one exists."""

from collections.abc import Sequence

from mlbench.tensors.outcome import Finding


def common_remedy(failed: Sequence[Finding]) -> str:
    """The widest of each option that the tensors ask for. Empty if one is past any tolerance."""
    if not all(finding.would_pass for finding in failed):
        return ""
    asked: dict[str, list[str]] = {}
    for finding in failed:
        for part in finding.would_pass.split(", "):
            key, value = part.split(": ")
            asked.setdefault(key, []).append(value)
    return ", ".join(
        f"{key}: {(min if key.startswith('min_') else max)(values, key=_number)}"
        for key, values in asked.items()
    )


def _number(text: str) -> float:
    return float(text.removesuffix("%"))
