"""The `replay` check: each operator of a device's dump, judged alone."""

import os
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.extensions.extras import MissingExtra, extra_for_model
from mlbench.base.globs import WorkPath
from mlbench.checks.check import Check, CheckContext, unjudged
from mlbench.checks.tensors import refuse_actual
from mlbench.results.check import CheckResult
from mlbench.results.sections import FileLink
from mlbench.tensors.replay.api import ReplayOptions, replayed
from mlbench.tensors.replay.result import Replay

REPRODUCERS = "reproducers"


class ReplayCheck(ReplayOptions, Check):
    """Judges each operator on the inputs that the device gave it, with no tolerance to set."""

    model: str
    """The reference model on the host, from the manifest's folder."""
    inputs: str | None = None
    """The model's inputs on the host, unless the dump holds them."""
    actual: WorkPath
    """The device's dump: a file or folder in the work folder."""

    def reads(self) -> list[str]:
        return [self.actual]

    def host_paths(self) -> dict[str, str]:
        labels = self.end_to_end and self.end_to_end.labels
        paths = {"model": self.model, "inputs": self.inputs, "end_to_end.labels": labels}
        paths["pairs"] = self.pairs if isinstance(self.pairs, str) else None
        return {key: path for key, path in paths.items() if path}

    def extras(self) -> list[str]:
        return extra_for_model(self.model)

    def run(self, context: CheckContext) -> CheckResult:
        from mlbench.tensors.tensor import BadTensor

        if refusal := refuse_actual(self.actual, context):
            return unjudged(refusal)
        options = self.model_dump(exclude_unset=True, include=set(ReplayOptions.model_fields))
        if self.end_to_end and self.end_to_end.labels:
            options["end_to_end"]["labels"] = str(context.root / self.end_to_end.labels)
        if isinstance(self.pairs, str):
            options["pairs"] = str(context.root / self.pairs)
        actual = context.folder / self.actual
        try:
            result = replayed(
                context.root / self.model,
                actual,
                inputs=context.root / self.inputs if self.inputs else None,
                reproducer=context.case_folder and _unused(context.case_folder),
                **options,
            )
        except MissingExtra as error:
            raise LabFault("missing-extra", error.message, error.remedy, transient=False) from None
        except BadTensor as error:
            if not error.path.startswith(str(actual)):
                raise
            return unjudged(str(error).replace(f"{context.folder}/", ""))
        return _as_check(result, context.case_folder or Path())


def _unused(case_folder: Path) -> Path:
    """A case may have several checks, runs and attempts."""
    folder, number = case_folder / REPRODUCERS, 1
    while folder.exists():
        number += 1
        folder = case_folder / f"{REPRODUCERS}-{number}"
    return folder


def _as_check(result: Replay, case_folder: Path) -> CheckResult:
    """Paths start at the case's folder, so that they hold in the artifact too."""
    culprits = [
        one.model_copy(update={"reproducer": os.path.relpath(one.reproducer, case_folder)})
        if one.reproducer
        else one
        for one in result.culprits
    ]
    written = [one for one in culprits if one.reproducer]
    return CheckResult(
        status=result.status,
        message=result.message,
        judged=bool(result.judged or result.end_to_end_gate),
        details=result.details,
        warnings=result.warnings,
        sections=[FileLink(title=f"Reproducer of {c.node}", path=c.reproducer) for c in written],
        replay=result.model_copy(update={"culprits": culprits}),
    )
