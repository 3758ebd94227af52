"""The `tensors` check: outputs against expected tensors."""

from pathlib import Path

from mlbench.base.errors import did_you_mean
from mlbench.base.globs import WorkPath
from mlbench.checks.check import Check, CheckContext, failed, unjudged
from mlbench.results.check import CheckResult
from mlbench.results.folder import CASES, NEEDS
from mlbench.tensors.options import CompareOptions


class TensorsCheck(CompareOptions, Check):
    """Compares tensors, and says where and why they diverge."""

    expected: str
    """A file or folder on the host, from the manifest's folder."""
    actual: WorkPath
    """A file or folder in the work folder."""

    def reads(self) -> list[str]:
        return [self.actual]

    def host_paths(self) -> dict[str, str]:
        paths = {"expected": self.expected, "graph": self.graph, "labels": self.labels}
        paths |= {f"per_tensor.{key}.labels": rule.labels for key, rule in self.per_tensor.items()}
        paths["pairs"] = self.pairs if isinstance(self.pairs, str) else None
        return {key: path for key, path in paths.items() if path}

    def run(self, context: CheckContext) -> CheckResult:
        from mlbench.tensors import golden
        from mlbench.tensors.rules import Settings
        from mlbench.tensors.verdict import engine

        expected, actual = context.root / self.expected, context.folder / self.actual
        if refusal := refuse_actual(self.actual, context):
            return unjudged(refusal)
        options = self.model_dump(exclude_unset=True, exclude={"expected", "actual"})
        if self.graph:
            options["graph"] = str(context.root / self.graph)
        if isinstance(self.pairs, str):
            options["pairs"] = str(context.root / self.pairs)
        for rule in (options, *options.get("per_tensor", {}).values()):
            if rule.get("labels"):
                rule["labels"] = str(context.root / rule["labels"])
        settings = Settings.of(options)
        notes = []
        if context.update_expected and not _is_a_result(expected, context):
            update = golden.update(expected, actual, settings)
            if update.changes:
                return CheckResult(
                    status="passed", message=update.headline(self.expected), details=update.changes
                )
            notes = [update.refusal] if update.refusal else []
        if not expected.exists():
            remedy = "Check `expected`, or write it with `mlbench run --update-expected`."
            return failed(f"{self.expected} does not exist.", notes or [remedy])
        outcome = engine.run(expected, actual, settings, blame_actual=True)
        comparison = outcome.stored()
        readable = [each.readable for each in outcome.tensors if each.status == "failed"]
        return CheckResult(
            status=comparison.status,
            message=comparison.message,
            judged=any(readable) if readable else comparison.compared > 0,
            details=comparison.details + notes,
            warnings=comparison.warnings,
            comparison=comparison,
        )


def refuse_actual(path: str, context: CheckContext) -> str:
    """Why this path in the work folder cannot be judged; empty if it can."""
    actual = context.folder / path
    if not actual.exists():
        if any(entry.path == path and entry.kind == "other" for entry in context.entries):
            return f"{path} is no plain file, or is a link that leads out of the work folder."
        hint = did_you_mean(path, [entry.path for entry in context.entries])
        return f"the command did not write {path}. {hint}".strip()
    if not actual.resolve().is_relative_to(context.folder.resolve()):
        return f"{path} is a link that leads out of the work folder."
    return ""


def _is_a_result(expected: Path, context: CheckContext) -> bool:
    """What another stage computed in this run is a reference, not a golden file to overwrite."""
    if context.out is None:
        return False
    path = expected.resolve()
    return any(path.is_relative_to((context.out / name).resolve()) for name in (CASES, NEEDS))
