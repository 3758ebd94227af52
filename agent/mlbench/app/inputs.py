"""Reads what a run needs besides its manifest: the lab, and earlier results."""

import resource
from contextlib import suppress
from pathlib import Path

from mlbench.app.request import Request
from mlbench.base.errors import InputError
from mlbench.base.output_folder import BASELINE, RETIRED
from mlbench.github.settings import Publishing
from mlbench.lab.inventory import Lab, open_lab
from mlbench.manifest.lab import read_lab
from mlbench.metrics.baseline import Baseline
from mlbench.plan.selection import Selection
from mlbench.results.store import RESULTS, read_results


def device_envs(path: Path | None) -> list[dict[str, str]]:
    """A wrong lab file is reported later, once the run has a name to report it under."""
    with suppress(InputError):
        specs = read_lab(path).devices.values() if path else ()
        return [spec.env for spec in specs] + [slot.env for spec in specs for slot in spec.slots]
    return []


def lab_for(path: Path | None, selection: Selection, jobs: int) -> Lab:
    with suppress(ValueError, OSError):  # each station holds several sockets and files
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    running = (c for c in selection.cases if not c.spec.skip and c not in selection.left_out)
    return open_lab(
        read_lab(path) if path else None,
        path.absolute().parent if path else Path.cwd(),
        jobs=jobs,
        selectors=[case.spec.device for case in running],
    )


def _is_own(path: Path, out: Path) -> bool:
    return path.resolve() in (out.resolve(), out.resolve() / RESULTS)


def stored_at(path: Path, out: Path) -> Path:
    """Results that lay in the output folder have been retired by now."""
    return out / RETIRED if _is_own(path, out) and (out / RETIRED).exists() else path


def baseline_for(
    request: Request, name: str, github: Publishing, as_before: bool
) -> Baseline | None:
    """A rerun takes the copy that the first run kept, since the original may have moved on."""
    if not request.baseline:
        return None
    if as_before and (request.out / BASELINE).exists():
        return Baseline(read_results(request.out / BASELINE))
    if request.baseline == "auto":
        from mlbench.github.api.baseline import fetch_baseline

        return fetch_baseline(name, github)
    path = Path(request.baseline)
    if as_before and _is_own(path, request.out):
        raise InputError(f"the earlier run wrote over its baseline, {path}.", "Give --baseline.")
    return Baseline(read_results(stored_at(path, request.out)))
