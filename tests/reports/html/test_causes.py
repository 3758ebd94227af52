"""What broke, and is it mine?"""

import pytest
from playwright.sync_api import expect

from tests.reports import samples, scenes
from tests.reports.samples import case, run


def test_the_log_under_a_cause_ends_with_its_last_line_and_says_whose_it_is(show):
    cause = show(scenes.failures()).locator(".cause").first
    cause.get_by_role("button", name="Evidence").click()
    assert (
        cause.locator("pre").inner_text().endswith("part 9\nFATAL: unsupported operator GridSample")
    )
    expect(cause).to_contain_text("convert[model=lenet] on pixel")
    expect(cause.locator(".command code")).to_have_text("mlbench run -k 'convert[model=lenet]'")


def test_each_error_behind_one_exit_code_is_a_headline(show):
    titles = show(scenes.failures()).locator(".cause h3").all_inner_texts()
    assert titles[:3] == [f'exit code 1 after "FATAL: {why}"' for why in scenes.REASONS.values()]


def test_last_lines_that_differ_and_are_no_errors_are_each_given_with_their_case(show):
    logs = {f"convert[n={n}]": f"in {word}" for n, word in enumerate(("conv", "pool", "dense"))}
    page = show(run(*(case(n, "failed", "exit code 1", log_head=log) for n, log in logs.items())))
    reasons = [" ".join(pair) for pair in logs.items()]
    expect(page.locator(".cause").first.locator("li")).to_have_text(reasons)
    page.get_by_role("link", name="3 cases").click()
    expect(page.locator("#cases .readings li")).to_have_text(reasons)
    expect(page.locator(".grid a")).to_have_count(3)


def test_the_lab_is_on_the_first_screen_however_many_failures_there_are(show):
    many = [case(f"stage{n}", "failed", f"reason {n}") for n in range(30)]
    page = show(run(*many, samples.unauthorized()))
    expect(page.locator("#causes-lab").get_by_text("has not authorized")).to_be_in_viewport()
    expect(page.locator("#causes-model")).not_to_contain_text("authorized")


def test_ten_causes_of_180_cases_fit_a_laptops_screen(show):
    page = show(scenes.ten_causes())
    bottoms = page.locator(".cause").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().bottom)"
    )
    assert len(bottoms) == 10
    assert max(bottoms) <= 800
    expect(page.locator("#cases")).to_contain_text("Each mark is one case, and gives its precision")


def test_new_causes_come_first_and_those_of_the_base_apart(show):
    def red(since):
        return case(f"is-{since}", "failed", f"it is {since}", since=since)

    page = show(run(red("base"), red(None), red("new")))
    expect(page.locator("#causes-model h3")).to_have_text(["it is new new", "it is None"])
    expect(page.locator("#causes-base h3")).to_have_text("it is base")


def test_cases_that_fail_alike_are_one_cause_that_says_what_they_share(show):
    page = show(scenes.zoo(lambda _, precision, phone: (precision, phone) == ("int8", "rack-c")))
    expect(page.locator(".cause .shared")).to_have_text(
        "only int8, only on the Pixel 6, for every model"
    )
    expect(page.locator(".grid tbody tr")).to_have_count(20)
    expect(page.locator(".grid a.failed")).to_have_text(["int8"] * 20)


def test_every_attempt_gives_the_end_of_its_log_and_a_link_to_it(show):
    page = show(scenes.failures(), {"case": "flaky"})
    expect(page.locator(".attempt").first).to_contain_text("FATAL: delegate crashed")
    links = page.locator(".attempt a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert links == ["cases/flaky/log.attempt1.txt", "cases/flaky/log.txt"]


def test_a_quarantined_device_is_the_labs_and_a_monitor_shows_its_evidence(show):
    result, _ = scenes.slowdown()
    page = show(result)
    expect(page.locator("#causes-lab")).to_contain_text("pixel-3 was quarantined: its 4 failures")
    page.locator(".grid a").click()
    expect(page.get_by_text("41 °C at most")).to_be_visible()
    expect(page.get_by_text("heat.csv")).to_have_attribute("href", "cases/bench/monitors/heat.csv")


def test_the_filter_finds_whatever_the_page_says_of_a_case(show):
    page = show(scenes.failures())
    for query, found in {
        "latency_ms": ["timed"],
        "lab error": ["profile"],
        "loading part": [f"convert[model={model}]" for model in sorted(scenes.REASONS)],
        "values differ": ["layers"],
        "delegate crashed": ["flaky"],
        "gridsample convert": ["convert[model=lenet]"],
    }.items():
        page.get_by_label("Filter cases").fill(query)
        expect(page.locator(".grid td.name")).to_have_text(found)


@pytest.mark.parametrize("way", ["Back", "the header"])
def test_the_reader_returns_to_the_same_place(show, way):
    many = [case(f"stage{n}", "failed", f"reason {n}") for n in range(12)]
    page = show(run(*many, *scenes.zoo(pinned=True).cases, name="zoo"))
    page.locator("#causes-model").get_by_text("Show more").click()
    page.get_by_role("button", name="Evidence").last.click()
    page.get_by_label("Filter cases").fill("infer")
    last = page.locator(".grid a.failed").last
    last.scroll_into_view_if_needed()
    place = last.bounding_box()
    last.click()
    expect(page.locator("h1")).to_contain_text("Failed: infer")
    page.go_back() if way == "Back" else page.locator("#trail a").click()
    expect(page.locator(".cause")).to_have_count(13)
    expect(page.locator(".toggle[aria-expanded=true]")).to_have_count(1)
    expect(page.get_by_label("Filter cases")).to_have_value("infer")
    expect(last).to_be_focused()
    assert last.bounding_box() == place


def test_a_link_with_a_filter_opens_at_the_filtered_cases(show):
    page = show(scenes.zoo(), {"status": "failed", "q": "bert"})
    expect(page.locator(".grid a")).to_have_count(12)
    expect(page.locator(".grid a").last).to_be_in_viewport()
