"""For everyone: keyboard, touch, a narrow screen, both themes."""

import re

import pytest
from mlbench.reports.html.history_page import history_page
from playwright.sync_api import expect

from tests.reports import samples, scenes
from tests.reports.samples import run
from tests.support import PROJECT, require

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
AXE = PROJECT / "node_modules/axe-core/axe.min.js"
BOTH_LOOKS = pytest.mark.parametrize(
    "options", [{}, PHONE | {"color_scheme": "dark"}], ids=["wide and light", "narrow and dark"]
)


def by_snr():
    return scenes.compared(scenes.layers(), scenes.noisy(scenes.layers(), 0.2, 5), min_snr_db=30)


def test_on_a_phone_no_result_lies_off_to_the_side(show):
    outside = """cells => cells.filter(cell => {
        const { left, right, width } = cell.getBoundingClientRect();
        return !width || left < 0 || right > 390;
    }).length"""
    for result, results in (
        (scenes.zoo(pinned=True), ".grid a"),
        (scenes.over_budget(), ".metrics :is(.badge, td.number)"),
        (by_snr(), ".tensors :is(.badge, td.number)"),
    ):
        page = show(result, **PHONE)
        assert page.locator(results).count() > 2
        assert page.locator(results).evaluate_all(outside) == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_every_plot_gives_its_values_to_the_tab_key_and_to_a_tap(show):
    result, history = scenes.slowdown()
    for opened, plots in (
        ((by_snr(),), {".layers": "SNR", ".maps": "expected", ".histogram": "off by"}),
        ((result, {"case": "bench"}, history), {".samples": "ms", ".trend": "Pixel 8: "}),
    ):
        page = show(*opened, **PHONE)
        for plot, words in plots.items():
            readout = page.locator(f"{plot} + .readout")
            for _ in range(20):
                if page.locator(f"{plot}:focus").count():
                    break
                page.keyboard.press("Tab")
            expect(page.locator(plot)).to_be_focused()
            expect(readout).to_contain_text(words)
            before = readout.inner_text()
            page.locator(plot).tap(position={"x": 325, "y": 60})
            expect(readout).not_to_have_text(before)
            expect(readout).to_contain_text(words)


def test_no_two_states_differ_by_colour_alone(show):
    page = show(samples.everything())
    signs = page.locator("#cases button .sign path").evaluate_all(
        "all => all.map(p => p.getAttribute('d'))"
    )
    assert len(signs) == len(set(signs)) == 6
    marks = page.locator(".legend .marks").evaluate_all("all => all.map(p => p.getAttribute('d'))")
    assert len(marks) == len({re.sub(r"[^a-z]", "", each) for each in marks}) == 3


def test_on_a_phone_the_history_is_all_in_view_and_as_large_as_elsewhere(show):
    page = show(history_page(scenes.history()), **PHONE)
    boxes = page.locator("td, .chart text").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 30
    assert [box for box in boxes if box["left"] < 0 or box["right"] > 390] == []
    assert min(box["height"] for box in boxes) >= 12
    shapes = page.locator(".legend .dots").evaluate_all("all => all.map(p => p.classList[1])")
    assert shapes == ["dot", "square"]


@BOTH_LOOKS
def test_axe_finds_nothing_in_the_history(show, options):
    require(AXE.exists(), "axe-core, which scripts/node-tools installs,")
    page = show(history_page(scenes.history()), **options)
    page.evaluate(AXE.read_text(encoding="utf-8"))
    assert page.evaluate("async () => (await axe.run()).violations.map(each => each.id)") == []
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 22)"
    assert dark == ("color_scheme" in options)


@BOTH_LOOKS
def test_axe_finds_nothing_serious(show, options):
    require(AXE.exists(), "axe-core, which scripts/node-tools installs,")
    slower, history = scenes.slowdown()
    shown = [*scenes.replayed().cases, *slower.cases, samples.linted(), samples.flaky()]
    result = run(*shown, samples.unauthorized(), samples.diverged(since="base"))
    page = show(result, {"open": "1,5"}, history, **options)
    page.evaluate(AXE.read_text(encoding="utf-8"))
    serious = """async link => {
        location.hash = link;
        await new Promise(done => setTimeout(() => requestAnimationFrame(() => setTimeout(done))));
        const { violations } = await axe.run({ resultTypes: ["violations"] });
        return violations.filter(each => ["serious", "critical"].includes(each.impact))
            .map(each => [link, each.id, each.nodes[0].html, each.nodes[0].failureSummary]);
    }"""
    for link in ("open=1,5", *(f"case={each.id}" for each in shown)):
        assert page.evaluate(serious, link) == []
