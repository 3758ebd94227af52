"""Labs whose devices are all the runner itself, under other names."""

import json

from mlbench.app.request import Request
from mlbench.app.run import run_request

from tests.running import write_manifest


def run_on_twins(folder, stages, devices=None, observer=None, labelled=False, **options):
    """The `RunResult`. Commands get `$NOTES`, a file, and each device's `env`.

    With `labelled`, each device also has its name as a label.
    """
    entries = {
        name: {"kind": "host", "labels": ["pool", *[name] * labelled], "env": env}
        for name, env in (devices or {}).items()
    }
    (folder / "lab.yml").write_text(json.dumps({"version": 1, "devices": entries}))
    (folder / "notes").touch()
    write_manifest(folder, stages, "env: {NOTES: '${{ root }}/notes'}\n")
    request = Request(folder, out=folder / "out", lab=folder / "lab.yml", **options)
    return run_request(request, observer).result


def notes(folder):
    return (folder / "notes").read_text().splitlines()


def statuses(result):
    return [case.status for case in result.cases]
