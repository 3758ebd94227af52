import re

import pytest
from lxml import html
from mlbench.reports.markdown import summary
from mlbench.results.check import CheckResult

from tests.reports import samples, scenes
from tests.reports.samples import MARKDOWN, case, run


def rendered(result, *limit):
    return html.fromstring(f"<div>{MARKDOWN.render(summary(result, *limit))}</div>")


def rows(table):
    return [[cell.text_content().replace("\xa0", " ") for cell in row] for row in table.iter("tr")]


def test_the_verdict_comes_first_then_the_causes_then_the_grid():
    page = rendered(run(case("convert", device="host"), samples.diverged()))
    assert [block.tag for block in page] == ["h2", "p", "h3", "p", "pre", "pre", "table", "p"]
    assert page[0].text == "❌ Failed: 1 of 2 cases (1 passed)"
    figures, command = (block.text_content() for block in page.iter("pre"))
    assert "expected 0.4182, got 0.8182" in figures
    assert command == "mlbench run -k 'infer[model=resnet]'\n"


def test_the_grid_puts_one_model_on_one_row_and_tells_the_lab_from_the_model():
    grid = rows(rendered(samples.everything()).findall("table")[1])
    assert grid[0] == ["Case", "ascend", "galaxy", "host", "kirin", "pixel", "no device"]
    assert grid[4][:6] == ["infer[model=resnet]", "", "🔌", "", "✅", "❌"]


def test_a_cause_that_fifty_cases_share_is_said_once():
    text = summary(run(*(samples.unauthorized(f"infer[n={n}]") for n in range(50))))
    assert text.count("has not authorized") == 1
    assert "Lab error: 50 cases on pixel" in text
    assert "check with `mlbench devices`." in text
    assert "❌" not in text


def test_a_bare_exit_code_is_explained_by_the_end_of_the_log():
    crashed = case("infer", "failed", "exit code 1", log_head="start\nno such operator: Foo\n")
    assert "no such operator: Foo" in summary(run(crashed))


def test_one_exit_code_hides_no_reason():
    _, ops, train = rows(rendered(samples.one_exit_code()).find("table"))
    assert ops[2].startswith('exit code 1 after "add, mul, …: libfoo.so not found" (varies by n)')
    assert train[2].startswith('exit code 1 after "out of memory at step 100 or 200"')


def test_the_figures_of_each_model_with_the_same_divergence_are_given():
    def diverged(model, figures):
        check = CheckResult(kind="tensors", status="failed", message="conv3", details=[figures])
        return case(f"infer[model={model}]", "failed", "conv3", checks=[check])

    text = summary(run(*(diverged(n, f"{max(n, 1)} values differ") for n in range(64))))
    assert text.count("\n1 values differ") + text.count("`1 values differ") == 1
    assert "- `infer[model=61]`: `61 values differ`\n- … and 2 more cases" in text


def test_changes_come_with_intervals_and_a_missing_baseline_is_no_change_of_zero():
    page = rendered(samples.everything())
    slower, inconclusive, _, new = rows(page.xpath("//table[.//th='Metric']")[0])[1:]
    assert slower[3:] == ["22.4 ms", "20 ms", "+12.0%", "+10.0% to +14.0% at 99%", "❌ slower"]
    assert inconclusive[-1] == "inconclusive, needs about 80 pairs"
    assert new[3:] == ["20 ms", "", "", "", "no baseline"]
    assert "the baseline has no such case" in page.text_content()


def test_a_gate_that_could_not_fail_is_a_warning():
    metric = samples.metric("inconclusive", 3.0)
    page = rendered(run(case(metrics=[metric])))
    (warning,) = page.xpath("h3[.='Warnings']/following-sibling::ul[1]/li")
    assert "latency looks worse than its bound" in warning.text_content()
    assert "max_pairs" in warning.xpath("code/text()")


def test_text_from_devices_and_forks_stays_inert():
    page = rendered(samples.hostile())
    own = {"div", "h2", "h3", "p", "pre", "code", "strong", "em", "ul", "li", "blockquote"}
    own |= {"table", "thead", "tbody", "tr", "th", "td", "br", "details", "summary"}
    assert {element.tag for element in page.iter()} <= own
    assert "@someone" in page.text_content()
    prose = " ".join(page.xpath("//text()[not(ancestor::code)]"))
    assert not re.search(r"@\w|#\d|GH-\d|evil\.test|:tada:", prose)


@pytest.mark.parametrize("limit", [0, 7, 100, 300, 2_000, 10_000, 65_535])
def test_a_long_summary_is_cut_between_blocks(limit):
    red = [case(f"推理[n={n}]", "failed", f"第{n}层" * 90, log_head="日志") for n in range(150)]
    text = summary(run(*red), limit)
    assert len(text.encode()) <= limit
    assert text.count("```") % 2 == 0
    assert text.count("<details>") == text.count("</details>")
    assert text.count("### ") == text.count("mlbench run")
    assert ("Failed" in text) == (limit > 0)
    assert ("Cut to fit" in text) == (limit >= 100)
    assert ("第0层" in text) == (limit >= 2_000)


def test_many_devices_and_cases_give_a_short_table_that_names_the_red_devices():
    fleet = [case(f"infer[n={n}]", device=f"phone{n % 64}") for n in range(640)]
    page = rendered(run(*fleet, samples.unauthorized(device="phone7")))
    assert rows(page.find("table"))[1:] == [["infer", "64", "🔌 1 ✅ 640", "phone7"]]


def unfolded(page):
    for details in page.xpath("details"):
        page.remove(details)
    return page


@pytest.mark.parametrize("pinned", [False, True], ids=["180 cases", "60 cases"])
def test_a_zoo_whose_int8_fails_fits_a_screen_and_says_so(pinned):
    page = unfolded(rendered(scenes.zoo(pinned=pinned)))
    causes, grid = map(rows, page.findall("table"))
    assert len(page) + len(causes) + len(grid) < 30
    assert "only int8" in causes[1][3]
    assert "for every model" in causes[1][3]
    assert grid[0] == ["Case", "rack-a", "rack-b", "rack-c"]
    assert [row[0] for row in grid[1:]] == [f"infer[model={m}]" for m in sorted(scenes.MODELS)]
    assert {row[2] for row in grid[1:]} == {"❌ int8" if pinned else "❌ int8 ✅ 2"}


def test_the_grid_explains_its_shorthand():
    legend = rendered(scenes.zoo()).findall("table")[1].getnext().text
    assert legend.endswith("a name is the precision of a red case, and a number counts cases.")


def test_ten_causes_have_the_first_screen_to_themselves():
    page = rendered(scenes.ten_causes())
    assert len(rows(page.xpath("details[summary='The cases by device']/table")[0])) == 21
    assert [block.tag for block in unfolded(page)] == ["h2", "p", "table"]
    listed = rows(page.find("table"))
    assert (len(listed), listed[4][3]) == (11, "infer (ssd-b, fp16) on rack-a (Pixel 8)")


def test_a_metric_names_the_model_of_its_device():
    assert "| rack-c (Pixel 6) | latency |" in summary(scenes.zoo(pinned=True))


def test_the_table_of_causes_has_each_reason_and_room_for_the_lab():
    many = [case(f"stage{n}", "failed", f"reason {n}", since="base") for n in range(40)]
    listed = rows(rendered(run(*many, *scenes.failures().cases)).find("table"))
    said = [f'exit code 1 after "FATAL: {why}"' for why in scenes.REASONS.values()]
    assert [row[2] for row in listed[1:4]] == said
    assert [row[1] for row in listed[7:10]] == ["❌ model", "🔌 lab", "❌ model, already red"]


def test_a_broken_budget_is_the_verdict_whatever_the_baseline_says():
    assert "❌ over budget: 42 ms is above the max of 40 ms |" in summary(scenes.over_budget())
