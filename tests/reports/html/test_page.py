"""report.html in real Chromium."""

import json

import numpy as np
import pytest
from mlbench import compare
from mlbench.reports.comparison import as_run
from mlbench.reports.html import data, tensors
from mlbench.results.store import read_results
from mlbench.tensors.result import Comparison, TensorResult
from playwright.sync_api import expect

from tests.reports import samples
from tests.reports.samples import case, run
from tests.support import mlbench, write

DIVERGED = "infer[model=resnet,phone=pixel]"


def top_of(plot, part):
    return plot.locator(part).evaluate("part => part.getBBox().y")


def test_a_real_run_is_drawn_from_its_stored_results(show, tmp_path):
    for folder, scale in (("golden", 1), ("out", 2)):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "layer1", np.ones((8, 8), np.float32))
        np.save(tmp_path / folder / "layer2", np.arange(64.0).reshape(8, 8) * scale)
    stage = {
        "push": ["out"],
        "run": "ls",
        "checks": [{"tensors": {"expected": "golden", "actual": "out"}}],
    }
    write(tmp_path / "mlbench.yml", json.dumps({"version": 1, "stages": {"infer": stage}}))
    assert mlbench("run", cwd=tmp_path).returncode == 1
    page = show(read_results(tmp_path / "mlbench-results"), {"case": "infer"})
    expect(page.locator(".layers")).to_contain_text("first divergence: layer2")
    expect(page.locator(".tensor canvas")).to_have_count(3)


def test_the_overview_leads_from_the_grid_to_a_case_and_back(show):
    page = show(samples.everything())
    expect(page.locator("h1")).to_contain_text("Failed: 2 of 18 cases")
    expect(page.locator(".cause")).to_have_count(3)
    expect(page.locator(".cause .layers")).to_contain_text("first divergence: conv17")
    page.get_by_label(f"{DIVERGED} on pixel: failed").press("Enter")
    expect(page.locator("h1")).to_have_text(f"Failed: {DIVERGED}")
    expect(page.get_by_text("Open the whole log")).to_have_attribute("href", "cases/resnet/log.txt")
    page.go_back()
    expect(page.locator(".grid a")).to_have_count(18)


def test_filters_narrow_the_grid_and_survive_a_reload(show):
    page = show(samples.everything())
    page.get_by_role("button", name="lab error").click()
    expect(page.locator(".grid a")).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("BERT")
    page.reload()
    expect(page.locator(".grid a")).to_have_count(1)
    page.get_by_label("Device", exact=True).select_option("kirin")
    expect(page.get_by_text("No case matches.")).to_be_visible()


def test_the_first_divergence_is_open_with_its_maps_pattern_and_exact_values(show):
    panel = show(as_run(samples.comparison(), "dumps")).locator(".tensor")
    for text in ("first divergence", "conv17", "only the borders", "max_err: 0.41", str(2**62 + 1)):
        expect(panel).to_contain_text(text)
    expect(panel.locator(".histogram rect.failed")).to_have_count(3)
    red_of_top_row = """map => [...map.getContext("2d").getImageData(0, 0, 32, 1).data]
        .filter((_, index) => index % 4 == 0)"""
    *inner, border = panel.locator("canvas").nth(2).evaluate(red_of_top_row)
    assert max(inner) < 50 < 200 < border


def test_the_room_left_over_beside_the_planes_is_blank(show):
    planes = np.arange(1.0, 49).reshape(3, 4, 4)
    page = show(as_run(compare(planes, -planes), "three planes in a square of four"))
    drawn = """map => map.getContext("2d").getImageData(0, 0, map.width, map.height).data
        .filter((alpha, index) => index % 4 == 3 && alpha).length"""
    assert page.locator(".tensor canvas").first.evaluate(drawn) == planes.size


def test_failing_layers_are_drawn_above_the_tolerance_and_the_rest_below(show):
    plot = show(as_run(samples.comparison(), "dumps")).locator(".layers")
    assert top_of(plot, ".marks.failed") < top_of(plot, ".limit") < top_of(plot, ".marks.passed")


def test_a_link_names_a_tensor_and_the_keyboard_moves_on(show):
    page = show(samples.everything(), {"case": DIVERGED, "tensor": "conv3"})
    expect(page.locator(".tensor h3")).to_have_text("conv3")
    page.get_by_role("slider", name="by layer").press("ArrowRight")
    expect(page.locator(".tensor h3")).to_have_text("conv4")
    assert page.url.endswith("tensor=conv4")


def test_nan_infinity_and_missing_tensors_are_drawn(show):
    nan, inf = float("nan"), float("inf")
    drawn = samples.picture(2).model_copy(update={"actual": [nan, inf, 1e300, 0]})
    tensors = [
        TensorResult(name="a", file="a", status="failed", max_error=nan, limit=0, picture=drawn),
        TensorResult(name="b", file="b", status="failed", max_error=inf),
        TensorResult(name="c", file="c", status="missing"),
        TensorResult(name="d", file="d", status="extra"),
    ]
    page = show(as_run(Comparison(status="failed", first_divergence="a", tensors=tensors), "odd"))
    expect(page.locator(".tensor")).to_contain_text("magenta: NaN or infinite")
    expect(page.locator(".layers")).to_contain_text("no value")


def test_a_tensor_that_fails_only_through_nan_is_not_drawn_within_the_tolerance(show):
    known = {"max_error": 1e-6, "limit": 1e-3}
    tensors = [
        TensorResult(name="a", file="a", status="passed", **known),
        TensorResult(name="b", file="b", status="failed", bad_elements=1, **known),
    ]
    plot = show(as_run(Comparison(status="failed", tensors=tensors), "nan")).locator(".layers")
    assert top_of(plot, ".marks.failed") < top_of(plot, ".limit")


def test_a_metric_shows_both_samples_and_a_trend_for_each_device(show):
    page = show(samples.everything(), {"case": "speed[model=resnet]"}, samples.history())
    expect(page.locator(".samples circle.base")).to_have_count(16)
    expect(page.locator(".samples circle.failed")).to_have_count(16)
    expect(page.locator(".legend span")).to_have_text(["Pixel 8", "Kirin 990"])
    expect(page.locator(".trend .series-0 circle")).to_have_count(8 + 1)


def test_a_pipeline_is_drawn_with_its_bottleneck_and_a_timeline_with_its_slowest(show):
    page = show(run(samples.profiled()), {"case": "profile"})
    expect(page.locator(".diagram .edge")).to_have_count(4)
    bottleneck = page.locator(".diagram g", has_text="at fault")
    for text in ("MapOp", "queue6%", "CPU97%"):
        expect(bottleneck).to_contain_text(text)
    expect(page.get_by_role("row", name="Conv2D-op1")).to_contain_text("90 ms")


def test_text_from_devices_and_forks_stays_text_even_without_the_content_policy(show):
    result = samples.hostile()
    page = show(result, history=[result], bypass_csp=True)
    links = page.locator(".grid a").evaluate_all("links => links.map(link => link.hash)")
    assert len(links) == len(result.cases)
    visit = """link => {
        history.replaceState(null, "", link);
        dispatchEvent(new Event("hashchange"));
        return [window.owned ?? 0, document.querySelectorAll("img, a:not([href^='#'])").length,
                document.querySelector("main").textContent.includes("</script><script>")];
    }"""
    for link in ["#", *links]:
        assert page.evaluate(visit, link) == [0, 0, True]


@pytest.mark.parametrize(("scheme", "other"), [("light", "Dark"), ("dark", "Light")])
def test_the_theme_follows_the_system_until_it_is_switched(show, scheme, other):
    page = show(run(case()), color_scheme=scheme)
    is_light = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128"
    assert page.evaluate(is_light) == (scheme == "light")
    page.get_by_role("button", name=f"{other} theme").click()
    assert page.evaluate(is_light) == (scheme == "dark")


def test_a_phone_needs_no_sideways_scrolling(show):
    for link in ({}, {"case": DIVERGED}):
        page = show(samples.everything(), link, viewport={"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_without_scripts_the_verdict_and_causes_still_show(show):
    page = show(samples.everything(), java_script_enabled=False)
    assert "first divergence at conv17" in page.locator("main").inner_text()


def test_ten_thousand_tensors_make_a_light_page_on_which_each_can_be_found(show):
    page = show(as_run(samples.comparison(10_000, first=4000), "dumps"))
    expect(page.locator(".tensor h3")).to_have_text("conv4000")
    assert page.locator("*").count() < 2000
    page.get_by_label("Filter tensors").fill("conv9999")
    page.get_by_role("link", name="conv9999").click()
    expect(page.locator(".tensor h3")).to_have_text("conv9999")


def test_ten_thousand_cases_with_long_logs_fit_and_the_red_one_keeps_its_details(show):
    log = "<line>\n" * 1200
    green = [case(f"infer[n={n}]", device=f"phone{n % 64}", log_head=log) for n in range(10_000)]
    page = show(run(*green, samples.diverged(log_head="last words")))
    page.locator(".grid a").first.click()
    expect(page.locator(".tensor canvas")).to_have_count(3)
    expect(page.get_by_text("last words")).to_be_visible()


def test_of_a_huge_comparison_the_stretch_around_the_divergence_is_kept(show, monkeypatch):
    monkeypatch.setattr(tensors, "_TENSORS", 10)
    page = show(as_run(samples.comparison(), "dumps"))
    expect(page.locator(".tensor h3")).to_have_text("conv17")
    expect(page.locator(".tensor canvas")).to_have_count(3)
    expect(page.locator("main")).to_contain_text("30 more tensors")


def test_what_does_not_fit_is_said_to_be_left_out(show, monkeypatch):
    monkeypatch.setattr(data, "DATA_BYTES", 0)
    page = show(samples.everything(), {"case": DIVERGED})
    expect(page.locator("main")).to_contain_text("first divergence at conv17")
    expect(page.locator("main")).to_contain_text("Left out to keep this page small")


def test_a_plug_in_shows_a_section_of_each_kind(show):
    page = show(run(samples.linted()), {"case": "power"})
    expect(page.locator("figcaption")).to_have_text(["Trace", "Arenas", "Power", "Flow", "Capture"])
    expect(page.get_by_role("row", name="scratch")).to_contain_text("4096")
    expect(page.get_by_role("row", name="npu")).to_contain_text("at fault310 mW")
    link = page.get_by_role("link", name="trace 1.csv")
    expect(link).to_have_attribute("href", "cases/power/power/trace%201.csv")
