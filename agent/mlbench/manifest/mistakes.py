"""Mistakes in a user's file, gathered so that all are reported at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from mlbench.base.errors import InputError
from mlbench.base.text import one_line, plural
from mlbench.results.check import Place

_SHOWN_PER_PLACE = 3  # a matrix can make one line wrong in thousands of ways


@dataclass(frozen=True)
class Mistake:
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {one_line(self.message)}"


class ManifestError(InputError):
    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes: list[Mistake] = []
        ordered = sorted(dict.fromkeys(mistakes), key=_position)
        for place, group in groupby(ordered, key=lambda mistake: mistake.place):
            here = list(group)
            self.mistakes += here[:_SHOWN_PER_PLACE]
            if hidden := len(here[_SHOWN_PER_PLACE:]):
                self.mistakes.append(Mistake(place, f"and {plural(hidden, 'more mistake')} here."))
        super().__init__("\n".join(map(str, self.mistakes)))


def raise_any(mistakes: Sequence[Mistake]) -> None:
    if mistakes:
        raise ManifestError(mistakes)


def _position(mistake: Mistake) -> tuple[str, int, int]:
    return mistake.place.file, mistake.place.line, mistake.place.column
