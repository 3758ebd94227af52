"""One Chromium for all tests of the page."""

import shutil
from urllib.parse import urlencode

import pytest
from mlbench.reports.html.page import html_page
from playwright.sync_api import sync_playwright

from tests.support import require

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    require(program, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def tabs(browser):
    """A tab for each set of options, since a new one costs more than most tests."""
    opened = {}

    def tab(**options):
        if (key := repr(options)) not in opened:
            opened[key] = browser.new_context(offline=True, **options).new_page()
        return opened[key]

    return tab


@pytest.fixture
def show(tabs, tmp_path):
    """Opens a report, and holds it to raising no error and asking for no other file."""
    trouble, listening = [], []

    def requested(sent):
        if not sent.url.startswith(tmp_path.as_uri()) or "/report" not in sent.url:
            trouble.append(sent)

    def opened(result, link=None, history=(), **options):
        """`result` is a run, or a whole page."""
        path = tmp_path / f"report{len(listening)}.html"
        text = result if isinstance(result, str) else html_page(result, history)
        path.write_text(text, encoding="utf-8")
        assert path.stat().st_size < 10_000_000
        page = tabs(**options)
        for event, listener in (
            ("pageerror", lambda error: trouble.append(error)),
            ("console", lambda message: trouble.append(message.text)),
            ("request", lambda sent: requested(sent)),
        ):
            page.on(event, listener)
            listening.append((page, event, listener))
        page.goto(f"{path.as_uri()}#{urlencode(link or {})}")
        return page

    yield opened
    for page, event, listener in listening:
        page.remove_listener(event, listener)
    assert trouble == []
