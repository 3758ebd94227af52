"""How much slower, and where?"""

from playwright.sync_api import expect

from tests.reports import scenes

BENCH = {"case": "bench"}


def values_of(plot):
    """As the arrow keys give them."""
    plot.press("Home")
    found = []
    for _ in range(int(plot.get_attribute("aria-valuemax"))):
        found.append(plot.get_attribute("aria-valuetext"))
        plot.press("ArrowRight")
    return found


def test_a_broken_budget_is_the_verdict_whatever_the_baseline_says(show):
    verdict = "over budget: 42 ms is above the max of 40 ms"
    page = show(scenes.over_budget(max=40))
    expect(page.locator(".metrics .badge")).to_have_text(verdict)
    page.locator(".metrics a").click()
    expect(page.locator("h2 + .badge")).to_have_text(verdict)
    expect(page.locator(".samples")).to_contain_text("max 40 ms")


def test_an_earlier_run_keeps_its_place_in_the_trend(show):
    runs = scenes.series(21, 41, 31, 26)
    trend = show(runs[1], BENCH, runs).locator(".trend")
    assert [text.split(" · ")[0] for text in values_of(trend)] == [
        f"Pixel 8: {n} ms" for n in (21, 41, 31, 26)
    ]
    across = trend.locator("circle.solid").evaluate_all("all => all.map(c => c.cx.baseVal.value)")
    assert across == sorted(set(across))


def test_the_trend_points_at_this_run_only_where_it_is_drawn(show):
    runs = scenes.series(21, 41, 31)
    expect(show(runs[1], BENCH, runs).get_by_text("the large dot is this run")).to_be_visible()
    broke = runs[1].cases[0].model_copy(update={"status": "error"})
    page = show(runs[1].model_copy(update={"cases": [broke]}), BENCH, runs[::2])
    expect(page.get_by_text("this run is not among them")).to_be_visible()


def test_a_slowdown_gives_its_baseline_its_operators_and_its_step(show):
    result, history = scenes.slowdown()
    page = show(result, BENCH, history)
    expect(page.get_by_text("commit 41d7be03a6 on pixel-2 another device")).to_be_visible()
    rows = page.locator("figure tbody tr")
    expect(rows).to_have_text(
        ["softmaxSOFTMAXleft the accelerator0.4 ms2.6 ms92%", "dense3.1 ms3.3 ms8%"]
    )
    expect(page.locator(".samples rect.box")).to_have_count(2)
    expect(page.locator(".trend .step")).to_have_text("+11.0% at c0ffee0005")
    expect(page.locator(".trend")).to_contain_text("max 25 ms")
