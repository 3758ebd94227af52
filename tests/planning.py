"""Plans a manifest in this process, for tests that need no device."""

import textwrap

import pytest
from mlbench.manifest.mistakes import ManifestError, raise_any
from mlbench.manifest.yaml import parse_yaml
from mlbench.plan.inputs import missing_inputs
from mlbench.plan.planner import make_plan


def with_head(stages, head=""):
    """A whole manifest, in which the first line of `stages` is line 3 if there is no `head`."""
    body = textwrap.indent(textwrap.dedent(stages).lstrip("\n"), "  ")
    return f"version: 1\n{head}stages:\n{body}"


def plan_of(root, stages, head="", settings=()):
    """The cases by id."""
    document = parse_yaml(with_head(stages, head), "m.yml")
    plan = make_plan(document, root, root / "out", settings)
    raise_any([*plan.mistakes, *missing_inputs(plan.cases, root, root / "out")])
    return {case.id: case for case in plan.cases}


def mistakes_of(root, stages, head=""):
    with pytest.raises(ManifestError) as raised:
        plan_of(root, stages, head)
    return [str(mistake) for mistake in raised.value.mistakes]
