"""Runs a manifest in this process, which is much quicker than the command."""

from mlbench.app.request import Request
from mlbench.app.run import run_request

from tests.running import write_manifest


def run_here(folder, stages, observer=None, **options):
    """Each `CaseResult` by id."""
    write_manifest(folder, stages)
    request = Request(folder, out=folder / "mlbench-results", **options)
    return {case.id: case for case in run_request(request, observer).result.cases}
