"""Fills in and validates one cell of a stage, and makes it a case."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from mlbench.base import limits
from mlbench.manifest.device_values import names_device
from mlbench.manifest.document import MistakeLog, trail
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.model import Stage
from mlbench.manifest.scope import Scope
from mlbench.manifest.validation import validated
from mlbench.plan.case import Case, Source
from mlbench.plan.folders import CaseNames
from mlbench.plan.matrix import Cell, frozen, label
from mlbench.plan.needs import CaseIndex, Needs
from mlbench.plan.secrets import Secrets

Indexes = Mapping[str, CaseIndex | None]
_WHAT_RUNS = ("run", "push", "env", "checkout")
_SCRIPTS = ("run", "setup", "teardown")
_FILLED_APART = ("env", "matrix", "needs", "vars", *_SCRIPTS)
_MAY_NAME_DEVICE = (*_FILLED_APART, "paired", "with")


@dataclass(frozen=True)
class Draft:
    """One cell of a stage or of a step, before its keys are filled in."""

    stage: str
    source: Source
    scope: Scope
    indexes: Indexes
    needed: tuple[CaseIndex, ...]
    labels: Mapping[str, str]
    cell: Mapping[str, Hashable]
    reads: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    is_needed: bool = False
    varied: frozenset[str] = frozenset()

    def in_cell(self, cell: Cell) -> "Draft":
        """A step's key that the stage also has is kept apart from it."""
        keys = {key: f"step.{key}" if key in self.cell else str(key) for key in cell.values}
        return replace(
            self,
            scope=self.scope.plus(matrix=self.scope.values["matrix"] | cell.values),
            labels={
                **self.labels,
                **{keys[key]: label(cell.values[key]) for key in cell.named_by},
            },
            cell={**self.cell, **{keys[key]: frozen(item) for key, item in cell.values.items()}},
            reads=(*self.reads, *cell.reads),
            globs=(*self.globs, *cell.globs),
        )


class CaseMaker:
    """`env` is the manifest's, which every stage gets."""

    def __init__(self, mistakes: MistakeLog, env: dict[str, Any], secrets: Secrets) -> None:
        self.mistakes, self.env, self.secrets = mistakes, env, secrets
        self.cases: dict[str, Case] = {}
        self.names = CaseNames()

    def stage_of(self, draft: Draft, filled: dict[str, Any]) -> Stage | None:
        source, written = draft.source, draft.source.written
        if self.env and isinstance(filled["env"], dict):
            filled = filled | {"env": self.env | filled["env"]}
            written = written | {
                "env": self.mistakes.document.data["env"] | (written.get("env") or {})
            }
        where = f'stage "{draft.stage}"'
        spec = validated(Stage, filled, self.mistakes, where, written, source.key)
        if spec and not spec.run and not spec.uses:
            self.mistakes.add(f"{where} has nothing to do. Add `run` or `uses`.", source.key)
        return spec

    def finish(
        self, draft: Draft, needs: Needs, variants: list[tuple[Scope, dict[str, Any]]]
    ) -> list[Case]:
        for scope, filled in variants:
            self.secrets.look_at(filled["env"])
            self.secrets.look_at_vars(scope.values["vars"])
        specs = [self.stage_of(draft, filled) for _, filled in variants]
        pairs = ",".join(f"{key}={value}" for key, value in draft.labels.items())
        case_id = f"{draft.stage}[{pairs}]" if pairs else draft.stage
        if case_id in self.cases:
            self.mistakes.add(
                f"two cases are both {case_id}. Remove the repeated value, or give each a `name`.",
                *trail(draft.source.written, ["matrix"])[1:-1],
                draft.source.key,
            )
        if len(specs) > 1 and (key := _unread_difference(*specs)):
            self.mistakes.add(
                "base and candidate differ, but would run the same command on the same files. "
                f"Use ${{{{ variant.{key} }}}} in `run`, `push` or `env`.",
                *trail(draft.source.written, ["paired"])[1:-1],
                draft.source.key,
            )
        if len(self.cases) >= limits.CASES:
            message = f"more cases than the limit of {limits.CASES:,}. Split the manifest."
            self.mistakes.add(message, draft.source.key)
            raise_any(self.mistakes)
        shown_id, folder = self.names.new(case_id, [draft.stage, *draft.labels.values()])
        self.cases[case_id] = case = Case(
            id=shown_id,
            stage=draft.stage,
            matrix=draft.labels,
            cell=draft.cell,
            spec=specs[0] or _sound_part(variants[0][1]),
            base=specs[1] if len(specs) > 1 else None,
            needs=tuple(index.agreeing(draft.cell) for index in draft.needed),
            gathered=needs.gathered,
            folder=folder,
            source=draft.source,
            reads=draft.reads,
            globs=draft.globs,
            is_needed=draft.is_needed,
            varied=draft.varied,
            unset=tuple(mistake for scope, _ in variants for mistake in scope.unset),
        )
        return [case]


def _unread_difference(candidate: Stage | None, base: Stage | None) -> str | None:
    """A key that tells the variants apart, when nothing that runs depends on any."""
    if not (candidate and base and (paired := candidate.paired)):
        return None
    if any(getattr(candidate, key) != getattr(base, key) for key in _WHAT_RUNS):
        return None
    keys = {**paired.candidate, **paired.base}
    return next((key for key in keys if paired.base.get(key) != paired.candidate.get(key)), None)


def _sound_part(filled: dict[str, Any]) -> Stage:
    """A case with a mistake never runs, but it can be selected, and its files looked for."""
    sound = {}
    for key in filled.keys() & {"push", "skip", "tags"}:
        with suppress(ValidationError):
            sound[key] = getattr(Stage.model_validate({key: filled[key]}), key)
    return Stage.model_construct(**sound)


def filled_in(written: dict[str, Any], scope: Scope) -> tuple[Scope, dict[str, Any]]:
    scope, env = scope.with_env(written.get("env"))
    filled = {
        key: value if key in _FILLED_APART else scope.fill(value) for key, value in written.items()
    }
    filled.pop("matrix", None)
    filled["env"] = env
    filled |= {key: scope.fill_command(written[key]) for key in _SCRIPTS if key in written}
    for key in filled if scope.values["device"].was_asked else ():
        if key not in _MAY_NAME_DEVICE and names_device(filled[key]):
            scope.mistakes.add(
                f'the device is not known yet in "{key}". '
                "Use ${{ device.* }} in `run`, `setup`, `teardown` or `env`.",
                *trail(written, [key]),
                scope.anchor,
            )
    return scope, filled
