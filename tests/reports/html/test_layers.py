"""Which layer?"""

import re

import numpy as np
import pytest
from mlbench.reports.comparison import as_run
from playwright.sync_api import expect

from tests.reports import samples, scenes
from tests.reports.scenes import compared, layers, noisy


def box(plot, part):
    return plot.locator(part).evaluate(
        "part => { const b = part.getBBox(); return [b.y, b.y + b.height] }"
    )


def as_released(result):
    """Without what later releases store of a tensor."""
    found = result.cases[0].checks[0].comparison
    tensors = [each.model_copy(update={"criteria": [], "non_finite": 0}) for each in found.tensors]
    return as_run(found.model_copy(update={"tensors": tensors}), "dumps")


@pytest.mark.parametrize("stored", [lambda result: result, as_released], ids=["now", "release 1.0"])
def test_a_tensor_of_nan_has_no_error_of_zero(show, stored):
    net = layers()
    page = show(stored(compared(net, net | {"conv3": net["conv3"] * np.nan})))
    expect(page.locator(".tensor .facts div").first).to_contain_text("Largest error NaN")
    expect(page.get_by_role("row", name="conv3")).to_contain_text("NaN")
    expect(page.locator(".tensor")).not_to_contain_text("Infinity")


def test_among_floats_and_integers_only_what_failed_is_red(show):
    net = {k: (v * 30).astype("i1") if n % 2 else v for n, (k, v) in enumerate(layers(100).items())}
    wrong = net["conv90"].copy()
    wrong.flat[[5, 77, 200]] += 3
    page = show(compared(net, net | {"conv90": wrong}))
    plot = page.locator(".layers")
    assert plot.locator(".marks.failed").get_attribute("d").count("M") == 1
    top, bottom = box(plot, ".limit")
    assert top == bottom
    assert box(plot, ".zone")[1] < box(plot, ".marks.passed")[0]
    expect(plot).to_contain_text("other")
    histogram = page.locator(".histogram")
    histogram.focus()
    expect(histogram).to_have_attribute("aria-valuetext", "253 values: exact")
    expect(histogram.locator("rect").first).to_have_class("solid passed")
    expect(histogram.locator("rect.failed:not([height='0'])")).to_have_count(1)
    page.get_by_label("Criterion").select_option("max_err")
    expect(page.locator(".layers")).to_contain_text("limit 0.001")


@pytest.mark.parametrize(
    ("criterion", "title", "limit"),
    [({"min_cosine": 0.99}, "Cosine", "0.99"), ({"min_snr_db": 30}, "SNR", "30 dB")],
)
def test_the_criterion_that_judged_is_plotted_with_its_limit_and_defined(
    show, criterion, title, limit
):
    net = layers()
    odd = {"conv7": noisy(net, 0.17)["conv7"], "conv5": net["conv5"] * 3}
    page = show(compared(net, noisy(net, 0.02) | odd, **criterion))
    plot = page.locator(".layers")
    expect(plot).to_contain_text(f"limit {limit}")
    assert (
        box(plot, ".marks.failed")[1] - 7
        < box(plot, ".limit")[0]
        < box(plot, ".marks.passed")[0] + 5
    )
    expect(page.locator(".definition").first).to_contain_text(f"{title}: The ")
    expect(page.get_by_role("row", name="conv1")).to_contain_text(
        re.compile(f"≥ {limit}.*to spare")
    )
    expect(page.get_by_role("row", name="conv7")).to_contain_text("past")


def test_a_link_names_a_tensor_of_any_check_and_a_wrong_name_is_told(show):
    for key in ("tensor", "tensor1"):
        page = show(scenes.failures(), {"case": "layers", key: "conv6"})
        expect(page.locator(".tensor h3")).to_have_text("conv6")
        page = show(scenes.failures(), {"case": "layers", key: "conv60"})
        expect(page.get_by_text('This check has no tensor "conv60".')).to_be_in_viewport()


@pytest.mark.parametrize("shape", [(1, 4, 8, 8), (1, 12, 40, 40)], ids=["whole", "shrunk"])
def test_a_heat_map_has_channels_and_gives_the_real_index_with_both_values(show, shape):
    right = np.ones(shape, "f4")
    wrong = right.copy()
    wrong[0, 2, 5, 6] = 1.5
    page = show(compared(right, wrong))
    maps = page.locator(".maps")
    expect(maps).to_have_attribute(
        "aria-valuetext", re.compile(r"^\[0, 2, 5, 6\]: expected 1, actual 1.5")
    )
    page.get_by_label("Channel").select_option("[0, 2, :, :]")
    page.reload()
    expect(maps.locator("canvas").first).to_have_attribute("width", str(shape[-1]))
    maps.press("ArrowDown")
    expect(maps).to_have_attribute("aria-valuetext", "[0, 2, 6, 6]: expected 1, actual 1, error 0")


def test_five_thousand_tensors_are_zoomed_and_sorted_and_a_link_restores_that(show):
    page = show(as_run(samples.comparison(5000, first=4000), "dumps"))
    plot = page.locator(".layers")
    for _ in range(2):
        page.get_by_label("Zoom in").click()
    plot.press("+")
    page.get_by_role("button", name="Largest error").click()
    page.reload()
    expect(plot).to_have_attribute("aria-valuemax", "185")
    expect(plot).to_contain_text("first divergence: conv4000")
    expect(page.locator(".tensors td.name").nth(1)).to_have_text("conv4009")
    area = plot.bounding_box()
    page.mouse.move(area["x"] + 200, area["y"] + 100)
    page.mouse.down()
    page.mouse.move(area["x"] + 400, area["y"] + 100)
    page.mouse.up()
    assert 20 < int(plot.get_attribute("aria-valuemax")) < 50
    page.get_by_label("All layers").click()
    expect(plot).to_have_attribute("aria-valuemax", "5000")


def test_a_replay_shows_own_errors_the_culprits_neighbours_and_its_reproducer(show):
    page = show(scenes.replayed(), {"case": "layers"})
    plot, panel = page.locator(".layers"), page.locator(".tensor").first
    for text in ("culprit: conv4/Conv", "limit 1×", "not judged"):
        expect(plot).to_contain_text(text)
    expect(page.get_by_role("link", name="conv4/Conv")).to_be_visible()
    assert box(plot, ".marks.failed")[1] < box(plot, ".limit")[0] < box(plot, ".marks.passed")[0]
    expect(panel.locator(".node .mono")).to_have_text(["conv3", "conv4", "conv5"])
    expect(panel.locator(".command code")).to_have_text("reproducers/conv4")
    expect(panel.locator("canvas")).to_have_count(3)
    expect(page.get_by_role("row", name="conv8 0.4")).to_contain_text("22.3 dB")
    expect(page.locator(".tensor").last).to_contain_text("limit ≥ 40 dB")
    page.get_by_role("link", name="conv7").click()
    expect(panel).to_contain_text("The reference cannot run it")
