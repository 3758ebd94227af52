"""Turns a manifest into its cases, and notes every mistake on the way."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mlbench.base.errors import did_you_mean
from mlbench.base.scalar import is_null
from mlbench.base.secrets import masker
from mlbench.base.text import one_line
from mlbench.manifest.document import Document, MistakeLog, trail, without_anchor_keys
from mlbench.manifest.expressions import AlreadyReported, Lookup, Unresolved
from mlbench.manifest.include import with_includes
from mlbench.manifest.model import Manifest
from mlbench.manifest.recipe import RecipeContext
from mlbench.manifest.scope import Scope
from mlbench.manifest.validation import validated
from mlbench.plan.case import Case, Plan, Source
from mlbench.plan.drafts import CaseMaker, Draft, Indexes, filled_in
from mlbench.plan.matrix import expand, label, varied_keys
from mlbench.plan.needs import CaseIndex, Needs, in_order, needed_names
from mlbench.plan.secrets import Secrets
from mlbench.plan.settings import read_settings
from mlbench.plan.steps import device_steps, overlaid, recipe_steps, texts_in


def make_plan(
    document: Document,
    root: Path,
    out: Path,
    assignments: Sequence[str] = (),
    device_envs: Sequence[Mapping[str, str]] = (),
) -> Plan:
    """A plan that has mistakes must not be run. `device_envs` are searched for secrets."""
    document = with_includes(document, root)
    secrets = Secrets(document.data)
    for variables in (dict(each.partition("=")[::2] for each in assignments), *device_envs):
        secrets.look_at(variables)
    known = masker()
    plan = _plan(document, root, out, assignments, secrets)
    if masker() is not known:  # the stages brought secrets, which an earlier case's id may hold
        plan = _plan(document, root, out, assignments, secrets)
    return replace(plan, warnings=secrets.warnings, document=document)


def _plan(
    document: Document, root: Path, out: Path, assignments: Sequence[str], secrets: Secrets
) -> Plan:
    mistakes = MistakeLog(document)
    data = without_anchor_keys(document.data)
    manifest = validated(Manifest, data, mistakes, "the manifest", data)
    if not isinstance(data, dict) or not isinstance(data.get("stages"), dict):
        return Plan("", root, (), tuple(mistakes))
    scope = Scope.at_top(mistakes, root, read_settings(assignments, data))
    scope, env = scope.with_vars(data.get("vars")).with_env(data.get("env"))
    secrets.look_at(env)
    secrets.look_at_vars(scope.values["vars"])
    maker = CaseMaker(mistakes, env if isinstance(env, dict) else {}, secrets)
    planner = _Planner(mistakes, root, out, scope, maker)
    for name in in_order(data["stages"], mistakes):
        written, key, _ = trail(data["stages"], [name])
        planner.add_stage(Source(document, key, _without_nulls(written)))
    title = scope.fill(data["name"]) if manifest and manifest.name else "mlbench"
    return Plan(label(title), root, tuple(maker.cases.values()), tuple(mistakes))


def _without_nulls(stage: Any) -> Any:
    if not isinstance(stage, dict):
        return stage
    return {key: value for key, value in stage.items() if not is_null(value)}


class _Unknown(Lookup):
    """The matrix of a stage whose matrix has a mistake; its other keys are still checked."""

    def get(self, key: str) -> Any:
        raise AlreadyReported


class _Planner:
    def __init__(
        self, mistakes: MistakeLog, root: Path, out: Path, scope: Scope, maker: CaseMaker
    ) -> None:
        self.mistakes = mistakes
        self.root = root
        self.out = out
        self.scope = scope
        self.maker = maker
        self.indexes: dict[str, dict[str, CaseIndex]] = {}  # a stage, and each of its steps

    @cached_property
    def _declared(self) -> Scope:
        """The scope without `--set`. Its mistakes are not this run's."""
        data, scope = (
            self.mistakes.document.data,
            Scope.at_top(MistakeLog(Document("")), self.root, {}),
        )
        return scope.with_vars(data.get("vars")).with_env(data.get("env"))[0]

    @cached_property
    def _needed(self) -> set[str]:
        stages = self.mistakes.document.data["stages"].values()
        return {name.partition("/")[0] for stage in stages for name in needed_names(stage)}

    def add_stage(self, source: Source) -> None:
        name, written, before = str(source.key), source.written, len(self.mistakes)
        if not self._has_shape(name, source):
            return
        draft = Draft(name, source, self.scope, *self._needs_of(source), {}, {})
        matrix_scope = self.scope.plus()
        matrix = matrix_scope.fill(written.get("matrix"))
        self.mistakes += matrix_scope.unset[len(self.scope.unset) :]
        anchor = trail(written, ["matrix"])[-2:][0]
        declared = self._declared.fill(written.get("matrix")) if self.scope.settings else None
        cells = expand(matrix, self.root, self.mistakes, anchor, declared)
        if cells is None:
            unknown = self.scope.plus(matrix=_Unknown())
            self._case(replace(draft, scope=unknown, indexes=dict.fromkeys(draft.indexes)))
            return
        draft = replace(draft, is_needed=name in self._needed, varied=varied_keys(cells))
        make = self._recipe_cases if "uses" in written else self._case
        cases: list[Case] = []
        for cell in cells:
            known = len(self.mistakes)
            cases += make(draft.in_cell(cell))
            if cell.unmatched and known == before < len(self.mistakes):
                self.mistakes.add(*cell.unmatched, source.key)  # the likely cause of the others
        if len(self.mistakes) == before:
            steps = {case.stage: None for case in cases if case.stage != name}
            self.indexes[name] = {name: CaseIndex(name, cases)} | {
                step: CaseIndex(step, [case for case in cases if case.stage == step])
                for step in steps
            }

    def _has_shape(self, name: str, source: Source) -> bool:
        written, mistake = source.written, self.mistakes.add
        if not name.strip() or re.search(r"[/\[\]]", name) or one_line(name) != name:
            mistake("a stage's name is one line without /, [ or ]. Rename it.", source.key)
        if not isinstance(written, dict):
            mistake(f'stage "{name}" must be a mapping, such as {{run: ./test}}.', source.key)
            return False
        for key in ("run", "paired") if "uses" in written else ("with",):
            if key in written:
                fix = "A recipe brings its own commands" if "uses" in written else "Add `uses`"
                mistake(f'"{key}" does not fit stage "{name}". {fix}.', trail(written, [key])[1])
        return True

    def _needs_of(self, source: Source) -> tuple[Indexes, tuple[CaseIndex, ...]]:
        indexes: dict[str, CaseIndex | None] = {}
        for name in (names := needed_names(source.written)):
            family = self.indexes.get(name.partition("/")[0], {})
            if family and name not in family:
                self.mistakes.add(f'unknown step "{name}". {did_you_mean(name, family)}', name)
            indexes |= {name: family.get(name)} if "/" in name or not family else family
        return indexes, tuple(index for name in names if (index := indexes[name]))

    def _case(self, draft: Draft) -> list[Case]:
        needs = Needs(draft.indexes, draft.cell, self.out)
        written = draft.source.written
        scope = draft.scope.plus(needs=needs).with_vars(written.get("vars"))
        paired = scope.fill(written.get("paired"))
        variants = [scope]
        if isinstance(paired, dict):
            sides = (paired.get(side, Unresolved()) for side in ("candidate", "base"))
            variants = [scope.plus(variant=side) for side in sides]
        return self.maker.finish(
            draft, needs, [filled_in(written, variant) for variant in variants]
        )

    def _recipe_cases(self, draft: Draft) -> Iterator[Case]:
        outer_needs = Needs(draft.indexes, draft.cell, self.out)
        written = draft.source.written
        scope = draft.scope.plus(needs=outer_needs).with_vars(written.get("vars"))
        scope, outer = filled_in(written, scope)
        spec = self.maker.stage_of(draft, outer)
        device = spec.device if spec and "device" in spec.model_fields_set else None
        steps = recipe_steps(outer, draft.source, RecipeContext(self.root, device), self.mistakes)
        if steps is None:
            if len(scope.unset) > len(self.scope.unset):
                yield from self.maker.finish(draft, outer_needs, [(scope, outer)])
            return
        siblings: dict[str, CaseIndex] = {}
        for position, (name, step) in enumerate(steps.items(), start=1):
            role = position == len(steps), name in device_steps(steps)
            step_draft = Draft(
                f"{draft.stage}/{name}" if len(steps) > 1 else draft.stage,
                Source(self.mistakes.document, written["uses"], overlaid(step, written, *role)),
                replace(scope, anchor=written["uses"]).plus(vars=step.get("vars", {})),
                {**draft.indexes, **siblings},
                (*draft.needed, *(siblings[needed] for needed in needed_names(step))),
                draft.labels,
                draft.cell,
                (*draft.reads, *texts_in(outer.get("with"))),
                draft.globs,
                draft.is_needed,
                draft.varied,
            )
            cases = []
            for cell in expand(step.get("matrix"), self.root, self.mistakes, written["uses"]) or ():
                inner = step_draft.in_cell(cell)
                needs = Needs(inner.indexes, inner.cell, self.out, dict(outer_needs.gathered))
                step_scope, filled = filled_in(step, inner.scope.plus(needs=needs))
                cases += self.maker.finish(
                    inner, needs, [(step_scope, overlaid(filled, outer, *role))]
                )
            siblings[name] = CaseIndex(step_draft.stage, cases)
            yield from cases
