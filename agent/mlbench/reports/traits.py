"""What some cases have in common that the other cases of their stages do not, such as int8."""

from collections.abc import Sequence

from mlbench.results.run import CaseResult

Trait = tuple[str, str]
"""A matrix key, or one of the three below, and its value."""
STAGE, DEVICE, DEVICE_MODEL = " stage", " device", " model"  # no matrix key holds a space


def traits_of(case: CaseResult) -> dict[str, str]:
    model = case.facts.model if case.facts else ""
    found = {STAGE: case.stage, **case.matrix, DEVICE_MODEL: model, DEVICE: case.device or ""}
    return {key: value for key, value in found.items() if value}


def common(cases: Sequence[CaseResult]) -> dict[str, str]:
    first, *others = map(traits_of, cases)
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}


def value_name(key: str, value: str) -> str:
    """`int8` speaks for itself; `4` and `true` need their key."""
    telling = len(value) > 2 and value[0].isalpha() and value.lower() not in ("true", "false")
    return value if telling else f"{key}={value}"


class Population:
    """The cases of a run that were not skipped, by trait."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        self._having: dict[Trait, set[int]] = {}
        self._values: dict[Trait, set[str]] = {}  # by stage and key
        for number, case in enumerate(cases):
            for key, value in traits_of(case).items() if case.status != "skipped" else ():
                self._having.setdefault((key, value), set()).add(number)
                self._values.setdefault((case.stage, key), set()).add(value)

    def count(self, traits: dict[str, str]) -> int:
        """How many cases have all of these."""
        sets = sorted((self._having[trait] for trait in traits.items()), key=len)
        return len(set.intersection(*sets)) if sets else 0

    def describe(self, cases: Sequence[CaseResult]) -> str:
        """Such as `only int8, only on the Pixel 6, for every model`. Empty if nothing tells."""
        if len(cases) < 2:
            return ""
        stages, shared = {case.stage for case in cases}, common(cases)

        def values(key: str) -> set[str]:
            return set().union(*(self._values.get((stage, key), ()) for stage in stages))

        telling = {key: value for key, value in shared.items() if len(values(key)) > 1}
        keys = (
            [] if cases[0].status == "error" else cases[0].matrix
        )  # the lab's fault is no model's
        own = (key for key in keys if key in telling and telling[key] != shared.get(DEVICE))
        only = [value_name(key, telling[key]) for key in own]
        only += filter(None, [self._place(telling, shared)])
        if not only:
            return ""
        every = [
            key
            for key in keys
            if len(values(key)) > 1 and values(key) == {case.matrix.get(key) for case in cases}
        ]
        text = ", ".join(f"only {each}" for each in only)
        return f"{text}, for every {' and '.join(every)}" if every else text

    def _place(self, telling: dict[str, str], shared: dict[str, str]) -> str:
        """Names the model of device, unless other devices of that model were spared."""
        model, device = shared.get(DEVICE_MODEL, ""), telling.get(DEVICE, "")
        if DEVICE_MODEL in telling and (
            not device or self.count({DEVICE_MODEL: model}) <= self.count({DEVICE: device})
        ):
            return f"on the {model}"
        return device and f"on {device}"
