"""`min` and `max`, as several checks have them."""


def refuse_crossed(low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high:
        raise ValueError(f"min ({low:g}) is above max ({high:g}). Swap them.")


def within(value: float, low: float | None, high: float | None) -> bool:
    """NaN is within no bounds."""
    return (low is None or value >= low) and (high is None or value <= high)


def in_words(low: float | None, high: float | None) -> str:
    if low is not None and high is not None:
        return f"{low:.15g}" if low == high else f"{low:.15g} to {high:.15g}"
    return f"at most {high:.15g}" if low is None else f"at least {low:.15g}"
