"""Turns a manifest into its cases, and notes every mistake on the way."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlbench.base import limits
from mlbench.base.errors import did_you_mean
from mlbench.base.scalar import is_null
from mlbench.base.secrets import masker
from mlbench.base.text import one_line
from mlbench.manifest.document import Document, MistakeLog, trail, without_anchor_keys
from mlbench.manifest.expressions import AlreadyReported, Lookup, Unresolved
from mlbench.manifest.include import with_includes
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.model import Manifest, Stage
from mlbench.manifest.recipe import RecipeContext
from mlbench.manifest.scope import Scope
from mlbench.manifest.validation import validated
from mlbench.plan.case import Case, Plan, Source
from mlbench.plan.folders import CaseNames
from mlbench.plan.matrix import Cell, expand, frozen, label
from mlbench.plan.needs import CaseIndex, Needs, in_order, needed_names
from mlbench.plan.secrets import Secrets
from mlbench.plan.settings import read_settings
from mlbench.plan.steps import overlaid, recipe_steps, texts_in

Indexes = Mapping[str, CaseIndex | None]
_FILLED_APART = ("env", "matrix", "needs", "run", "vars")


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
    planner = _Planner(mistakes, root, out, scope, env if isinstance(env, dict) else {}, secrets)
    for name in in_order(data["stages"], mistakes):
        written, key, _ = trail(data["stages"], [name])
        planner.add_stage(Source(document, key, _without_nulls(written)))
    title = scope.fill(data["name"]) if manifest and manifest.name else "mlbench"
    return Plan(label(title), root, tuple(planner.cases.values()), tuple(mistakes))


def _without_nulls(stage: Any) -> Any:
    if not isinstance(stage, dict):
        return stage
    return {key: value for key, value in stage.items() if not is_null(value)}


class _Unknown(Lookup):
    """The matrix of a stage whose matrix has a mistake; its other keys are still checked."""

    def get(self, key: str) -> Any:
        raise AlreadyReported


@dataclass(frozen=True)
class _Draft:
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


class _Planner:
    def __init__(
        self,
        mistakes: MistakeLog,
        root: Path,
        out: Path,
        scope: Scope,
        env: dict[str, Any],
        secrets: Secrets,
    ) -> None:
        self.mistakes = mistakes
        self.root = root
        self.out = out
        self.scope = scope
        self.env = env
        self.secrets = secrets
        self.cases: dict[str, Case] = {}
        self.indexes: dict[str, dict[str, CaseIndex]] = {}  # a stage, and each of its steps
        self.names = CaseNames()

    @cached_property
    def _declared(self) -> Scope:
        """The scope without `--set`. Its mistakes are not this run's."""
        data, scope = (
            self.mistakes.document.data,
            Scope.at_top(MistakeLog(Document("")), self.root, {}),
        )
        return scope.with_vars(data.get("vars")).with_env(data.get("env"))[0]

    def add_stage(self, source: Source) -> None:
        name, written, before = str(source.key), source.written, len(self.mistakes)
        if not self._has_shape(name, source):
            return
        draft = _Draft(name, source, self.scope, *self._needs_of(source), {}, {})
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
        make = self._recipe_cases if "uses" in written else self._case
        cases: list[Case] = []
        for cell in cells:
            known = len(self.mistakes)
            cases += make(self._in_cell(draft, cell))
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

    def _in_cell(self, draft: _Draft, cell: Cell) -> _Draft:
        """A step's key that the stage also has is kept apart from it."""
        keys = {key: f"step.{key}" if key in draft.cell else str(key) for key in cell.values}
        return replace(
            draft,
            scope=draft.scope.plus(matrix=draft.scope.values["matrix"] | cell.values),
            labels={
                **draft.labels,
                **{keys[key]: label(cell.values[key]) for key in cell.named_by},
            },
            cell={**draft.cell, **{keys[key]: frozen(item) for key, item in cell.values.items()}},
            reads=(*draft.reads, *cell.reads),
            globs=(*draft.globs, *cell.globs),
        )

    def _case(self, draft: _Draft) -> list[Case]:
        needs = Needs(draft.indexes, draft.cell, self.out)
        written = draft.source.written
        scope = draft.scope.plus(needs=needs).with_vars(written.get("vars"))
        paired = scope.fill(written.get("paired"))
        variants = [scope]
        if isinstance(paired, dict):
            sides = (paired.get(side, Unresolved()) for side in ("candidate", "base"))
            variants = [scope.plus(variant=side) for side in sides]
        return self._finish(draft, needs, [_filled(written, variant) for variant in variants])

    def _recipe_cases(self, draft: _Draft) -> Iterator[Case]:
        outer_needs = Needs(draft.indexes, draft.cell, self.out)
        written = draft.source.written
        scope = draft.scope.plus(needs=outer_needs).with_vars(written.get("vars"))
        scope, outer = _filled(written, scope)
        spec = self._validated(draft, outer)
        device = spec.device if spec and "device" in spec.model_fields_set else None
        steps = recipe_steps(outer, draft.source, RecipeContext(self.root, device), self.mistakes)
        if steps is None:
            if len(scope.unset) > len(self.scope.unset):
                yield from self._finish(draft, outer_needs, [(scope, outer)])
            return
        siblings: dict[str, CaseIndex] = {}
        for position, (name, step) in enumerate(steps.items(), start=1):
            last = position == len(steps)
            step_draft = _Draft(
                f"{draft.stage}/{name}" if len(steps) > 1 else draft.stage,
                Source(self.mistakes.document, written["uses"], overlaid(step, written, last)),
                replace(scope, anchor=written["uses"]).plus(vars=step.get("vars", {})),
                {**draft.indexes, **siblings},
                (*draft.needed, *(siblings[needed] for needed in needed_names(step))),
                draft.labels,
                draft.cell,
                (*draft.reads, *texts_in(outer.get("with"))),
                draft.globs,
            )
            cases = []
            for cell in expand(step.get("matrix"), self.root, self.mistakes, written["uses"]) or ():
                inner = self._in_cell(step_draft, cell)
                needs = Needs(inner.indexes, inner.cell, self.out, dict(outer_needs.gathered))
                step_scope, filled = _filled(step, inner.scope.plus(needs=needs))
                cases += self._finish(inner, needs, [(step_scope, overlaid(filled, outer, last))])
            siblings[name] = CaseIndex(step_draft.stage, cases)
            yield from cases

    def _validated(self, draft: _Draft, filled: dict[str, Any]) -> Stage | None:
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

    def _finish(
        self, draft: _Draft, needs: Needs, variants: list[tuple[Scope, dict[str, Any]]]
    ) -> list[Case]:
        for scope, filled in variants:
            self.secrets.look_at(filled["env"])
            self.secrets.look_at_vars(scope.values["vars"])
        specs = [self._validated(draft, filled) for _, filled in variants]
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
            unset=tuple(mistake for scope, _ in variants for mistake in scope.unset),
        )
        return [case]


def _unread_difference(candidate: Stage | None, base: Stage | None) -> str | None:
    """A key that tells the variants apart, when nothing that runs depends on any."""
    if not (candidate and base and (paired := candidate.paired)):
        return None
    if (candidate.run, candidate.push, candidate.env) != (base.run, base.push, base.env):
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


def _filled(written: dict[str, Any], scope: Scope) -> tuple[Scope, dict[str, Any]]:
    scope, env = scope.with_env(written.get("env"))
    filled = {
        key: value if key in _FILLED_APART else scope.fill(value) for key, value in written.items()
    }
    filled.pop("matrix", None)
    filled["env"] = env
    if "run" in written:
        filled["run"] = scope.fill_command(written["run"])
    return scope, filled
