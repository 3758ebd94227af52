"""Words the command that runs one case alone."""

import os
from collections.abc import Callable
from functools import cache

from mlbench.app.request import Request
from mlbench.base import shell
from mlbench.base.secrets import masked
from mlbench.plan.case import Case, Plan


def again_command(request: Request, plan: Plan, base: str = "") -> Callable[[Case], str]:
    """`base` is the commit that `checkout: base` stood for."""
    if request.command:
        return lambda _: request.command
    words = ["mlbench", "run", *([str(request.manifest)] if request.manifest else [])]
    if request.lab and str(request.lab) != os.environ.get("MLBENCH_LAB"):
        words += ["--lab", str(request.lab)]
    if request.baseline and request.baseline != "auto":
        words += ["--baseline", request.baseline]
    if base:
        words += ["--base", base]
    words += [word for setting in request.choice.settings for word in ("--set", masked(setting))]
    stages = {case.stage for case in plan.cases}

    @cache
    def is_part_of_another(start: str) -> bool:
        if start.endswith("["):
            return sum(f"{stage}[".endswith(start) for stage in stages) > 1
        return sum(start in case.id for case in plan.cases) > 1

    def again(case: Case) -> str:
        exact = is_part_of_another(case.id[: len(case.stage) + 1])
        return shell.join([*words, "--case" if exact else "-k", case.id])

    return again
