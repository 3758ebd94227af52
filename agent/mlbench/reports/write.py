"""Writes the reports into the output folder."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from mlbench.base.files import replacing
from mlbench.reports.html.page import html_page
from mlbench.reports.html.trends import Earlier
from mlbench.reports.junit import junit_pieces
from mlbench.reports.markdown import summary
from mlbench.results.run import RunResult


def write_reports(
    result: RunResult, out: Path, *, strict_junit: bool = False, history: Earlier = ()
) -> list[str]:
    """Returns a warning for each report that could not be written. The others still are."""
    # Those that CI reads come first, in case the process is killed on the way.
    reports: dict[str, Callable[[], Iterable[str]]] = {
        "junit.xml": lambda: junit_pieces(result, strict_junit),
        "summary.md": lambda: [summary(result)],
        "report.html": lambda: [html_page(result, history)],
    }
    warnings = []
    for name, pieces in reports.items():
        path = out / name
        try:
            with replacing(path) as file:
                file.writelines(pieces())
        except Exception as error:  # even a fault of ours must not cost the other reports
            cause = error.strerror if isinstance(error, OSError) else None
            warnings.append(
                f"{path} could not be written: {cause or repr(error)}. "
                "Mend that, then make it again with `mlbench report`."
            )
            with suppress(OSError):
                path.unlink()  # that of an earlier run could be green
    return warnings
