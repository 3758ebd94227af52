"""Finds each expected tensor's partner on the actual side."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from mlbench.base.errors import InputError, did_you_mean
from mlbench.tensors.pairing.saved import by_key
from mlbench.tensors.rules import Settings
from mlbench.tensors.sides import Side, admit_differing, stem
from mlbench.tensors.tensor import NotATensor, Tensor

Key = Callable[[Tensor], Hashable]


@dataclass
class Pairing:
    partners: dict[Tensor, Tensor | None]
    """By expected tensor."""
    extra: list[Tensor]
    by_name: bool = False
    """Some partners lie in files of other names."""
    renamed: list[Tensor] = field(default_factory=list)
    """Expected tensors whose file holds a tensor of another name on the actual side."""
    foreign: list[str] = field(default_factory=list)
    """Files on the actual side that are not tensors, and that nothing expects."""

    how: dict[Tensor, str] = field(default_factory=dict)
    """By expected tensor. This and the rest come from pairing by value alone."""
    inner: set[Tensor] = field(default_factory=set)
    """Expected tensors that need no partner, since a converter may fuse them away."""
    possible_outputs: set[Tensor] = field(default_factory=set)
    """Those of them that have none, and that only a graph could tell from outputs."""
    account: str = ""
    doubt: str = ""
    """Why the run cannot pass even if every pair does."""


class _Matcher:
    def __init__(self, expected: list[Tensor], actual: list[Tensor]) -> None:
        self.partners: dict[Tensor, Tensor | None] = dict.fromkeys(expected)
        self.free = dict.fromkeys(actual)

    def join(self, expected: Tensor, actual: Tensor) -> None:
        self.partners[expected] = actual
        self.free.pop(actual, None)

    def waiting(self) -> list[Tensor]:
        return [tensor for tensor, partner in self.partners.items() if partner is None]

    def match(self, key: Key, fits: Callable[[Tensor, Tensor], bool] | None = None) -> list[Tensor]:
        """Tensors that share a key pair up in their order."""
        offers = defaultdict[Hashable, deque[Tensor]](deque)
        for tensor in self.free:
            offers[key(tensor)].append(tensor)
        joined = []
        for tensor in self.waiting() if offers else ():
            offer = offers.get(key(tensor))
            if offer and (fits is None or fits(tensor, offer[0])):
                self.join(tensor, offer.popleft())
                joined.append(tensor)
        return joined


def _by_file(tensor: Tensor) -> Hashable:
    return tensor.file, tensor.member and tensor.name


def _by_stem(tensor: Tensor) -> Hashable:
    return stem(tensor.file), tensor.member and tensor.name


def _by_name(tensor: Tensor) -> Hashable:
    """A name holds within one folder: test_data_set_0 and test_data_set_1 repeat theirs."""
    in_a_file = tensor.named and tensor.array is None
    return os.path.dirname(tensor.file) if in_a_file else "", tensor.name


def _same_tensor(one: Tensor, other: Tensor) -> bool:
    return one.name == other.name or not (one.named and other.named)


def pair(expected: Side, actual: Side, settings: Settings) -> Pairing:
    admit_differing(expected, actual)
    matcher = _Matcher(expected.tensors, actual.tensors)
    pairing = Pairing({}, [])
    _join_chosen(matcher, settings)
    if _lone_tensors(expected, actual) and not settings.pairs and settings.pair_by != "name":
        matcher.join(expected.tensors[0], actual.tensors[0])
    elif settings.pair_by == "name" or not (expected.is_folder or actual.is_folder):
        matcher.match(_by_name)
    elif settings.pair_by == "file":
        matcher.match(_by_file)
        matcher.match(_by_stem)
    else:
        _join_by_file_or_name(matcher, pairing)
    _join_unreadable(matcher, actual)
    pairing.partners = {
        tensor: partner for tensor, partner in matcher.partners.items() if settings.selects(tensor)
    }
    for tensor in filter(settings.selects, matcher.free):
        if isinstance(tensor.error, NotATensor) and actual.is_folder:
            pairing.foreign.append(tensor.file)
        else:
            pairing.extra.append(tensor)
    return pairing


def _lone_tensors(expected: Side, actual: Side) -> bool:
    sides = (expected, actual)
    if any(side.is_folder or len(side.tensors) != 1 for side in sides):
        return False
    return not all(side.tensors[0].member for side in sides)


def _join_by_file_or_name(matcher: _Matcher, pairing: Pairing) -> None:
    in_file = {tensor.file: tensor for tensor in matcher.free if tensor.node}
    ids_differ = any(
        tensor.file in in_file and not _same_tensor(tensor, in_file[tensor.file])
        for tensor in matcher.waiting()
    )
    if ids_differ and matcher.match(_by_name):
        pairing.by_name = True
        return
    matcher.match(_by_file, _same_tensor)
    matcher.match(_by_stem, _same_tensor)
    pairing.by_name = bool(matcher.match(_by_name))
    pairing.renamed = matcher.match(_by_file)


def _join_chosen(matcher: _Matcher, settings: Settings) -> None:
    if not settings.pairs:
        return
    expected, actual = by_key(matcher.partners), by_key(matcher.free)
    for left, right in settings.pairs.items():
        if left not in expected:
            raise InputError(
                f'`pairs` names "{left}", which the expected side does not have.',
                did_you_mean(left, expected),
            )
        matcher.join(expected[left], actual.get(right, ABSENT))


def _join_unreadable(matcher: _Matcher, actual: Side) -> None:
    """A file that cannot be read is the partner of all that it should have held."""
    broken = {stem(tensor.file): tensor for tensor in matcher.free if tensor.error}
    for tensor in matcher.waiting() if broken else ():
        partner = broken.get(stem(tensor.file)) if actual.is_folder else actual.tensors[0]
        if partner:
            matcher.join(tensor, partner)
    for tensor, partner in matcher.partners.items():
        if partner is ABSENT:
            matcher.partners[tensor] = None


ABSENT = Tensor("")
"""Holds the place of a chosen partner that is not there, so that no other takes it."""
