"""Picks cases by id and by tag, with all that they need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.text import one_line
from mlbench.plan.case import Case, Group
from mlbench.results.run import Shard


@dataclass(frozen=True)
class Selection:
    name: str
    cases: Sequence[Case]
    left_out: Mapping[Case, str]
    """Those of the cases that are to be skipped, with the reason."""
    shard: Shard | None = None


def with_needs(chosen: Iterable[Case], cases: Sequence[Case]) -> list[Case]:
    """The chosen cases and all that they need, in the order of `cases`."""
    kept = set(chosen)
    seen: set[Group] = set()
    for case in reversed(cases):
        if case in kept:
            for group in case.needs:
                if group not in seen:
                    seen.add(group)
                    kept.update(group.cases)
    return [case for case in cases if case in kept]


def with_followers(chosen: Iterable[Case], cases: Sequence[Case]) -> list[Case]:
    """The chosen cases and all that need them, in the order of `cases`."""
    reached = set(chosen)

    @cache
    def reaches(group: Group) -> bool:
        return not reached.isdisjoint(group.cases)

    for case in cases:
        if any(map(reaches, case.needs)):
            reached.add(case)
    return [case for case in cases if case in reached]


def select(
    cases: Sequence[Case],
    texts: Sequence[str] = (),
    ids: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> list[Case]:
    """A case must fit one of the texts or ids, and have one of the tags."""
    known = {case.id for case in cases}
    for case_id in ids:
        if case_id not in known:
            raise InputError(f'no case is "{one_line(case_id)}".', _nearest(case_id, cases))
    for text in texts:
        if not any(text in case_id for case_id in known):
            raise InputError(f'-k "{one_line(text)}" matches no case.', _nearest(text, cases))
    wanted = set(ids)
    chosen = [
        case
        for case in cases
        if not (texts or ids) or case.id in wanted or any(text in case.id for text in texts)
    ]
    if tags:
        offered = sorted({tag for case in chosen for tag in case.spec.tags})
        chosen = [case for case in chosen if set(tags) & set(case.spec.tags)]
        if not chosen:
            raise InputError(
                f'--tags "{",".join(tags)}" matches no {"selected " if texts or ids else ""}case.',
                did_you_mean(tags[0], offered) or "Add `tags` to a stage.",
            )
    return with_needs(chosen, cases)


def unknown_tags(cases: Sequence[Case], tags: Sequence[str]) -> list[str]:
    """Only warnings, since one list of tags may serve several manifests."""
    offered = sorted({tag for case in cases for tag in case.spec.tags})
    return [
        f'no case has the tag "{one_line(tag)}" of --tags. {did_you_mean(tag, offered)}'
        for tag in tags
        if tag not in offered
    ]


def _nearest(text: str, cases: Sequence[Case]) -> str:
    names = {case.stage: None for case in cases} | {case.id: None for case in cases[:500]}
    names.pop(text, None)  # a stage's name, where one of its cases is wanted
    own = [case.id for case in cases if case.stage == text]
    nearest = own or get_close_matches(text, names, n=1)
    hint = f'Did you mean "{one_line(nearest[0])}"? ' if nearest else ""
    return f"{hint}`mlbench plan` lists them."
