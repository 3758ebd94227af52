"""The `--junit` and `--html` of a command that judges files by itself, outside a run."""

from pathlib import Path

from mlbench.base.files import write_text
from mlbench.results.run import RunResult


def write_reports(run: RunResult, junit: Path | None, html: Path | None) -> None:
    if junit:
        from mlbench.reports.junit import junit_xml

        write_text(junit, junit_xml(run))
    if html:
        from mlbench.reports.html.page import html_page

        write_text(html, html_page(run))
