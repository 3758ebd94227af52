"""Words a first manifest, from what the survey found."""

import json
import re
from collections.abc import Iterator, Sequence

import yaml

from mlbench.scaffold.survey import Build, Offer, Survey

_MODEL = "${{ matrix.model }}"


def manifest_text(name: str, found: Survey, phones: str | None, schema_url: str) -> str:
    stages = [_hello("hello", None)]
    if phones:
        stages.append(_hello("phones", phones))
    names: set[str] = set()
    for build in found.builds:
        stage = f"{build.tool.runtime}-{'host' if build.on_host else build.abi}"
        if stage not in names:
            names.add(stage)
            stages.append(_benchmark(stage, build, found.models[build.tool.suffix]))
    stages += map(_offered, found.offers)
    if found.without_runner:
        stages.append(_template(found.without_runner))
    head = (
        f"# yaml-language-server: $schema={schema_url}\n"
        f"version: 1\nname: {_text(name)}\n\nstages:\n"
    )
    return head + "\n".join("".join(f"  {line}\n" for line in stage) for stage in stages)


def _text(value: str) -> str:
    """YAML for this text, with no expression in it."""
    value = value.replace("${{", "${{ '${{' }}")
    return value if re.fullmatch(r"\w[\w./-]*", value) else json.dumps(value, ensure_ascii=False)


def _models(paths: Sequence[str]) -> Iterator[str]:
    yield "  matrix:"
    yield "    model:"
    yield from (f"      - {_text(path)}" for path in paths)


def _push_model(suffix: str) -> str:
    return f'{{from: "{_MODEL}", to: model{suffix}}}'


def _hello(name: str, device: str | None) -> Iterator[str]:
    if not device:
        yield "# A stage with no `device` runs on the host."
    yield f"{name}:"
    if device:
        yield f"  device: {device}"
    yield "  run: uname -a | tee system.txt"
    yield "  checks:"
    yield "    - files: {glob: system.txt, min_size: 1}"


def _benchmark(name: str, build: Build, models: Sequence[str]) -> Iterator[str]:
    tool = build.tool
    yield f"{name}:"
    yield from _models(models)
    if not build.on_host:
        kind = "kind: adb, " if build.on_android else ""
        yield "  # Remove `optional` to make a missing device an error instead of a skip."
        yield f"  device: {{{kind}abi: {build.abi}, optional: true}}"
    yield f"  push: [{_text(build.path)}, {_push_model(tool.suffix)}]"
    yield f"  run: ./{tool.program} {tool.arguments.replace('MODEL', 'model' + tool.suffix)}"
    yield "  metrics:"
    yield f"    speed: {{runtime: {tool.runtime}}}"


def _offered(offer: Offer) -> Iterator[str]:
    yield f"{offer.name}:"
    yield from _models(offer.models)
    text = yaml.safe_dump(offer.stage, sort_keys=False, allow_unicode=True, width=1000)
    yield from (f"  {line}" for line in text.splitlines())


def _template(models: Sequence[str]) -> Iterator[str]:
    yield "infer:"
    yield "  skip: no runner was found; push yours, mend `run`, and remove this line"
    yield from _models(models)
    yield f"  push: [build/runner, {_push_model('')}]"
    yield "  run: ./runner model --dump out"
    yield "  checks:"
    yield f'    - tensors: {{expected: "golden/{_MODEL}", actual: out, max_err: 1e-3}}'
