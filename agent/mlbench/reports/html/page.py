"""Joins the page's frame, style, script and data."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from mlbench.reports import findings
from mlbench.reports.html.data import page_data
from mlbench.reports.verdict import headline
from mlbench.reports.wording import safe_line, tokens_read_once
from mlbench.results.run import RunResult

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("page.css", "charts.css")
_SCRIPTS = (
    "dom.js",
    "charts.js",
    "layers.js",
    "tensors.js",
    "metrics.js",
    "sections.js",
    "case.js",
    "overview.js",
    "app.js",
)
_CAUSES_WITHOUT_SCRIPT = 20


@tokens_read_once()
def html_page(result: RunResult, history: Sequence[RunResult] = ()) -> str:
    """`history` holds earlier runs, for the trend of each metric."""
    style = "".join(map(_asset, _STYLES))
    script = '"use strict";\n' + "".join(map(_asset, _SCRIPTS))
    causes = findings.causes(result)[:_CAUSES_WITHOUT_SCRIPT]
    return Template(_asset("page.html")).substitute(
        name=_text(result.name),
        headline=_text(headline(result)),
        causes="".join(f"<li>{_text(f'{each.subject}: {each.message}')}</li>" for each in causes),
        style=style,
        style_digest=_digest(style),
        script=script,
        script_digest=_digest(script),
        # Inside a script element only "<" can end the data or change how it is read.
        data=page_data(result, history).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _text(text: str) -> str:
    return escape(safe_line(text))


def _digest(source: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(source.encode()).digest()).decode()
