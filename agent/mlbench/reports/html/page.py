"""Joins the page's frame, style, script and data."""

import hashlib
import re
from base64 import b64encode
from html import escape
from pathlib import Path
from string import Template

from mlbench.reports.causes import causes
from mlbench.reports.html.data import page_data
from mlbench.reports.html.trends import Earlier
from mlbench.reports.verdict import headline
from mlbench.reports.wording import safe_line, tokens_read_once
from mlbench.results.run import RunResult

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("page.css", "widgets.css", "views.css", "charts.css", "narrow.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)
_CAUSES_WITHOUT_SCRIPT = 20


@tokens_read_once()
def html_page(result: RunResult, history: Earlier = ()) -> str:
    """`history` holds earlier runs, for the trend of each metric."""
    style = "".join(map(asset, _STYLES))
    script = '"use strict";\n' + _joined(_ASSETS / "app.js", set())
    found = causes(result)
    listed = (f"{each.subject}: {each.message}" for each in found[:_CAUSES_WITHOUT_SCRIPT])
    return Template(asset("page.html")).substitute(
        name=inert_text(result.name),
        headline=inert_text(headline(result)),
        causes="".join(f"<li>{inert_text(line)}</li>" for line in listed),
        style=style,
        style_digest=digest_of(style),
        script=script,
        script_digest=digest_of(script),
        # Inside a script element only "<" can end the data or change how it is read.
        data=page_data(result, found, history).replace("<", "\\u003c"),
    )


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _joined(module: Path, seen: set[Path]) -> str:
    """The module after those that it imports, as one script. All share one scope there."""
    if (module := module.resolve()) in seen:
        return ""
    seen.add(module)
    source = module.read_text(encoding="utf-8")
    imported = [_joined(module.parent / name, seen) for name in _IMPORT.findall(source)]
    return "".join(imported) + _IMPORT.sub("", source).replace("\nexport ", "\n")


def inert_text(text: str) -> str:
    return escape(safe_line(text))


def digest_of(source: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(source.encode()).digest()).decode()
