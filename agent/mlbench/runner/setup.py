"""What a case asks to have set up, and which cases share a set-up."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

from mlbench.devices.protocol import Push
from mlbench.lab.setup.keeper import StageSetup
from mlbench.lab.station import Station
from mlbench.manifest.device_values import in_env, in_script
from mlbench.plan.case import Case


def setup_key(case: Case) -> Hashable | None:
    """Cases of a stage differ in it only where their matrix reaches what the scripts name."""
    spec = case.spec
    if not spec.has_setup:
        return None
    text = _scripts(case)
    env = [each for each in spec.env.items() if _names(text, each[0])]
    pushes = [
        (p.origin, p.sha256, p.to) for p in spec.push if _names(text, _top(p.to or "", p.origin))
    ]
    return case.stage, spec.setup, spec.teardown, str((spec.device_settings, env, pushes))


def setup_of(case: Case, station: Station, files: Sequence[Push]) -> StageSetup:
    """Only the files that a script names are pushed for it, since a model may be large."""
    spec, values, text = case.spec, station.values, _scripts(case)
    return StageSetup(
        stage=case.stage,
        setup=in_script(spec.setup, values),
        teardown=in_script(spec.teardown, values),
        settings=spec.device_settings,
        env=station.spec.env | in_env(spec.env, values),
        pushes=[push for push in files if _names(text, _top(push.to, ""))],
        timeout=spec.timeout,
    )


def _scripts(case: Case) -> str:
    """With the values of the variables that they name."""
    text = f"{case.spec.setup}\n{case.spec.teardown}"
    return "\n".join(
        [text, *(value for name, value in case.spec.env.items() if _names(text, name))]
    )


def _top(to: str, source: str) -> str:
    return to.partition("/")[0] or Path(source).name


def _names(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w])", text))
