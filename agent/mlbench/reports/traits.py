"""What some cases have in common that the other cases of their stages do not, such as int8."""

from collections.abc import Callable, Sequence

from mlbench.base.text import all_of
from mlbench.results.run import CaseResult

Trait = tuple[str, str]
"""A matrix key, or one of the three below, and its value."""
STAGE, DEVICE, DEVICE_MODEL = " stage", " device", " model"  # no matrix key holds a space
_OWN_TRAITS: dict[str, Callable[[CaseResult], str | None]] = {
    STAGE: lambda case: case.stage,
    DEVICE_MODEL: lambda case: case.facts.model if case.facts else None,
    DEVICE: lambda case: case.device,
}
_NAMED_VALUES = 3


def traits_of(case: CaseResult) -> dict[str, str]:
    found = {**case.matrix, **{key: read(case) for key, read in _OWN_TRAITS.items()}}
    return {key: value for key, value in found.items() if value}


def common(cases: Sequence[CaseResult]) -> dict[str, str]:
    first, *others = map(traits_of, cases)
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}


def deciding(groups: Sequence[Sequence[CaseResult]]) -> str:
    """The matrix key, or else the device, that decides in which group a case is; or `case`."""
    traits = [[traits_of(case) for case in cases] for cases in groups]
    for key in (*groups[0][0].matrix, DEVICE):
        values = [{each.get(key) for each in group} for group in traits]
        if sum(map(len, values)) == len(set().union(*values)):
            return key.strip()
    return "case"


def _counted(key: str) -> str:
    """`models`, but `values of n`."""
    noun = len(key) > 3 and key.isalpha() and key[-1] not in "hsxyz"
    return f"{key}s" if noun else f"values of {key}"


def value_name(key: str, value: str) -> str:
    """`int8` speaks for itself; `4` and `true` need their key."""
    telling = len(value) > 2 and value[0].isalpha() and value.lower() not in ("true", "false")
    return value if telling else f"{key}={value}"


class Population:
    """The cases of a run that were not skipped, by trait."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        self._cases = [case for case in cases if case.status != "skipped"]
        self._indexes: dict[str, dict[str, set[int]]] = {}
        self._stage_values: dict[Trait, set[str]] = {}

    def _by_value(self, key: str) -> dict[str, set[int]]:
        """Made when first asked for: most runs need few keys, or none."""
        if key not in self._indexes:
            index = self._indexes[key] = {}
            read = _OWN_TRAITS.get(key) or (lambda case: case.matrix.get(key))
            for number, value in enumerate(map(read, self._cases)):
                if value:
                    index.setdefault(value, set()).add(number)
        return self._indexes[key]

    def count(self, traits: dict[str, str]) -> int:
        """How many cases have all of these."""
        sets = sorted((self._by_value(key)[value] for key, value in traits.items()), key=len)
        return len(set.intersection(*sets)) if sets else 0

    def _values(self, stage: str, key: str) -> set[str]:
        if (stage, key) not in self._stage_values:
            own = self._by_value(STAGE).get(stage, set())
            found = {v for v, cases in self._by_value(key).items() if not own.isdisjoint(cases)}
            self._stage_values[stage, key] = found
        return self._stage_values[stage, key]

    def describe(self, cases: Sequence[CaseResult]) -> str:
        """Such as `only int8, only on the Pixel 6, for every model`. Empty if nothing tells.

        Each matrix key that varies in their stage is accounted for.
        """
        if len(cases) < 2:
            return ""
        stages, shared = {case.stage for case in cases}, common(cases)

        def values(key: str) -> set[str]:
            found = [self._values(stage, key) for stage in stages]
            return set.union(*found) if found[1:] else found[0]

        telling = {key: value for key, value in shared.items() if len(values(key)) > 1}
        only, some, every, places = [], [], [], [self._place(telling, shared)]
        # The lab's fault is no model's.
        for key in () if cases[0].status == "error" else cases[0].matrix:
            own = list(dict.fromkeys(case.matrix.get(key, "") for case in cases))
            if not all(own) or (total := len(values(key))) < 2:
                continue
            if len(own) == total:
                every.append(key)
            elif len(own) > _NAMED_VALUES:
                some.append(f"{len(own):,} of {total:,} {_counted(key)}")
            elif any(case.matrix[key] != case.device for case in cases):
                only.append(all_of([value_name(key, value) for value in own]))
            elif own[1:]:
                places = [f"on {all_of(own)}"]
        parts = [f"only {each}" for each in (*only, *places) if each]
        if not parts and not some:
            return ""
        spans = some + [f"every {all_of(every)}"] * bool(every)
        return ", ".join(parts + [f"for {all_of(spans)}"] * bool(spans))

    def _place(self, telling: dict[str, str], shared: dict[str, str]) -> str:
        """Names the model of device, unless other devices of that model were spared."""
        model, device = shared.get(DEVICE_MODEL, ""), telling.get(DEVICE, "")
        if DEVICE_MODEL in telling and (
            not device or self.count({DEVICE_MODEL: model}) <= self.count({DEVICE: device})
        ):
            return f"on the {model}"
        return device and f"on {device}"
