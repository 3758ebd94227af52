"""What a case asks to have set up, and which cases share a set-up."""

import glob
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.devices.protocol import Push
from mlbench.lab.setup.keeper import StageSetup
from mlbench.lab.station import Station
from mlbench.manifest.device_values import in_env, in_script
from mlbench.manifest.model import Stage
from mlbench.plan.case import Case
from mlbench.plan.inputs import pushes_of


def setup_key(case: Case, root: Path) -> Hashable | None:
    """Cases of a stage differ in it only where their matrix reaches what the scripts name."""
    spec = case.spec
    if not spec.has_setup:
        return None
    text = _spelled_out(f"{spec.setup}\n{spec.teardown}", spec)
    named = [p for p in spec.push if _names(text, _top(p.to or "", p.origin))]
    globs = [p.model_copy(update={"optional": True}) for p in spec.push if glob.has_magic(p.source)]
    env, files = spec.env, []
    with suppress(InputError):  # an earlier stage has yet to make one, which may read any variable
        files = pushes_of(spec.model_copy(update={"push": named + globs}), root, root)
        env = _variables_read(text, spec, files)
    pushes = [(p.origin, p.sha256, p.to) for p in named], _named(text, files)
    return case.stage, spec.setup, spec.teardown, str((spec.device_settings, env, pushes))


def setup_of(case: Case, station: Station, files: Sequence[Push]) -> StageSetup:
    """Only the files that a script names are pushed for it, since a model may be large."""
    spec, values = case.spec, station.values
    return StageSetup(
        stage=case.stage,
        setup=in_script(spec.setup, values),
        teardown=in_script(spec.teardown, values),
        settings=spec.device_settings,
        env=station.spec.env | in_env(spec.env, values),
        read=[
            name
            for text in (spec.teardown, *_contents(_spelled_out(spec.teardown, spec), files))
            for name in station.spec.env | spec.env
            if text and _names(text, name)
        ],
        pushes=_named(_spelled_out(f"{spec.setup}\n{spec.teardown}", spec), files),
        timeout=spec.timeout,
    )


def _spelled_out(script: str, spec: Stage) -> str:
    """With the values of the variables that it names."""
    return "\n".join([script, *(text for name, text in spec.env.items() if _names(script, name))])


def _variables_read(script: str, spec: Stage, files: Sequence[Push]) -> dict[str, str]:
    texts = [script, *_contents(script, files)]
    return {
        name: value
        for name, value in spec.env.items()
        if any(text is None or _names(text, name) for text in texts)
    }


def _contents(script: str, files: Sequence[Push]) -> Iterator[str | None]:
    """Of each pushed file that it names, such as tools/tune.sh. None where that is unknown."""
    for push in _named(script, files):
        paths = [push.source]
        if push.source.is_dir():
            words = (word.removeprefix("./") for word in re.findall(r"[\w./-]+", script))
            tails = (push.source / word.removeprefix(f"{push.to}/") for word in words)
            paths = [
                path for path in tails if path.is_relative_to(push.source) and os.path.isfile(path)
            ]
        for path in paths:
            try:
                with path.open("rb") as file:
                    data = file.read(limits.MIB + 1)
            except OSError:
                yield None
            else:
                yield data.decode("latin-1") if len(data) <= limits.MIB else None


def _named(script: str, files: Sequence[Push]) -> list[Push]:
    return [push for push in files if _names(script, _top(push.to, ""))]


def _top(to: str, source: str) -> str:
    return to.partition("/")[0] or Path(source).name


def _names(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w])", text))
