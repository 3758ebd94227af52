"""The `fallback` check: the model ran on the processor that was asked for."""

from typing import Annotated

from pydantic import AfterValidator

from mlbench.base.cause import CaseFault
from mlbench.base.errors import did_you_mean
from mlbench.base.globs import WorkPath
from mlbench.checks.check import Check, CheckContext, failed, unjudged
from mlbench.metrics.extract.reading import one_file
from mlbench.metrics.fallback import SIGNS, AllowedFallback, judge_fallback, placement_in
from mlbench.metrics.log import Log
from mlbench.metrics.operators.profile import PROFILES, operators_of, placement_by_profile
from mlbench.results.check import CheckResult


def _known(name: str) -> str:
    if name not in SIGNS and name not in PROFILES:
        hint = did_you_mean(name, [*dict.fromkeys([*SIGNS.names(), *PROFILES.names()])])
        raise ValueError(f'no fallback of the runtime "{name}" is known. {hint}')
    return name


class FallbackCheck(Check):
    """Fails when a runtime left the model, or a part of it, to the CPU."""

    lists_files = False

    runtime: Annotated[str, AfterValidator(_known)]
    """The runtime that printed the log."""
    profile: WorkPath | None = None
    """Its profile, in which every operator must then be on the accelerator."""
    allow_fallback: AllowedFallback = "none"
    """`partial` accepts some operators on the CPU, and `all` all of them."""

    def reads(self) -> list[str]:
        return [self.profile] if self.profile else []

    def run(self, context: CheckContext) -> CheckResult:
        try:
            return self._judged(context)
        except CaseFault as fault:
            if fault.code != "fallback":  # only a verdict can be an expected failure
                raise
            return failed(fault.message, [fault.remedy])

    def _judged(self, context: CheckContext) -> CheckResult:
        placement = placement_in(Log(context.log), self.runtime)
        warnings = judge_fallback(placement.fallback, self.allow_fallback)
        if self.profile:
            path = one_file(self.profile, context.folder, "profile")
            operators = operators_of(path, self.runtime)
            placement = placement_by_profile(operators)
            if placement.accelerated_percent is None:
                return unjudged(
                    f"{self.profile} does not say where {self.runtime} ran an operator."
                )
            warnings += judge_fallback(placement.fallback, self.allow_fallback)
        elif self.runtime not in SIGNS:
            return unjudged(
                f"the log of {self.runtime} never shows a fallback. Give its `profile`."
            )
        message = "the log shows no fallback"
        if (share := placement.accelerated_percent) is not None:
            message = f"{share:.4g}% of the operators ran on the accelerator"
        elif placement.fallback:
            message = placement.fallback.message
        elif not context.log.size:
            warnings.append("the command printed nothing, so a fallback could not have shown.")
        return CheckResult(status="passed", message=message, warnings=warnings)
