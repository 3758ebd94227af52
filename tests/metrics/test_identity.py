"""A result keeps its baseline when the log gains or loses others."""

import pytest
from mlbench.metrics.warnings import doubt

from tests.metrics.driving import baseline_of, series_of, with_logs

GATE = {"runtime": "auto", "max_regression": "3%"}


def ncnn(threads=1, **times):
    rows = (f"  {name}  min = 1  max = 99  avg = {ms:.2f}\n" for name, ms in times.items())
    return f"num_threads = {threads}\n" + "".join(rows)


def mnn(precision, ms):
    header = f"Forward type: CPU thread=4 precision={precision}\n"
    return f"{header}[ - ] a.mnn  max = 99 ms  min = 1 ms  avg = {ms:.2f} ms\n"


def ort(ms):
    return f"Session creation time cost: 0.5 s\nAverage inference time cost: {ms:.2f} ms\n"


def llama(*rows):
    header = (
        "| model | threads | test | t/s |\n" if len(rows[0]) == 3 else "| model | test | t/s |\n"
    )
    return header + "".join(f"| q 1B | {' | '.join(row)} ± 0.1 |\n" for row in rows)


@pytest.fixture
def run(tmp_path):
    def run(text, spec=GATE, baseline=None):
        return with_logs(tmp_path, series_of(spec, repeat=5, baseline=baseline), lambda turn: text)

    return run


@pytest.fixture
def compared(run):
    def compare(before, after, *, old=False, excerpt=True, names=(), spec=GATE):
        stored = run(before, spec)
        if old:  # as release 1.0 stored them
            stored = [each.model_copy(update={"origin": None}) for each in stored]
        for index, name in enumerate(names):
            stored[index] = stored[index].model_copy(update={"name": name})
        return run(after, spec, baseline_of(*stored, log_head=before * 5 if excerpt else ""))

    return compare


def base_values(metrics):
    return [m.change and m.change.base_value for m in metrics if not m.name.endswith(".load_ms")]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (ncnn(a=10), ncnn(a=20, b=10), [10, None]),
        (ncnn(a=10), ncnn(b=10, a=20), [None, 10]),
        (ncnn(a=10, b=5), ncnn(a=20), [10]),
        (ncnn(a=10, b=5), ncnn(2, a=1) + ncnn(a=20, b=5), [None, 10, 5]),
        (ncnn(a=10) + ncnn(2, a=5), ncnn(b=1, a=20) + ncnn(2, b=1, a=5), [None, 10, None, 5]),
        (ncnn(a=10), ncnn(a=20) + ncnn(a=1), [10, None]),
        (ncnn(a=10), ncnn(renamed=20), [10]),
        (ort(10), ort(20) + ort(1), [10, None]),
        (ort(10), ncnn(a=1) + ort(20), [10, None]),
        (llama(("tg8", "10.00")), llama(("4", "pp8", "9.00"), ("4", "tg8", "5.00")), [None, 10]),
    ],
    ids=lambda value: "",
)
def test_a_slowdown_is_caught_whatever_else_the_log_holds(compared, before, after, expected, old):
    found = compared(before, after, old=old)
    assert sorted(base_values(found), key=str) == sorted(expected, key=str)
    assert [m.change.base_value for m in found if m.status == "failed"] == [10]


def test_results_that_change_places_keep_their_own_baselines(compared):
    found = compared(mnn(1, 18) + mnn(2, 8), mnn(2, 8) + mnn(1, 18))
    assert [(m.name, m.change.ratio) for m in found] == [("m/precision=2", 1), ("m/precision=1", 1)]


def test_results_that_the_first_release_could_only_number_still_match(compared):
    log = mnn(1, 18) + mnn(2, 8)
    found = compared(log, log, old=True, excerpt=False, names=["m/#1", "m/#2"])
    assert base_values(found) == [18, 8]


@pytest.mark.parametrize(
    ("before", "after", "options", "lost"),
    [
        (ncnn(a=10, b=5), ncnn(a=10), {}, "m/b"),
        (ncnn(a=10), ncnn(a=10, b=5), {"old": True, "excerpt": False}, "m"),
        (llama(("tg8", "9.00")), llama(("1", "tg8", "3.00"), ("4", "tg8", "9.00")), {}, "m"),
    ],
    ids=lambda value: "",
)
def test_a_gate_that_lost_its_result_says_so(compared, before, after, options, lost):
    found = compared(before, after, **options)
    assert {metric.status for metric in found} == {"passed"}
    assert f"the baseline's {lost} matches no result" in doubt(found[0])


def test_select_keeps_its_meaning_when_the_label_changes(compared):
    spec = GATE | {"select": "threads=1"}
    found = compared(ncnn(a=10) + ncnn(2, a=5), ncnn(a=20), spec=spec)
    assert [(metric.status, metric.change.base_value) for metric in found] == [("failed", 10)]


def table(columns, *rows):
    """Of llama-bench. Each row is its settings, then its speed."""
    lines = [f"| model | {' | '.join(columns.split())} | test | t/s |\n"]
    for *settings, speed in rows:
        lines.append(f"| q 1B | {' | '.join(map(str, settings))} | tg8 | {speed:.2f} ± 0.1 |\n")
    return "".join(lines)


def test_each_result_keeps_its_baseline_when_the_tool_prints_another_setting(compared):
    rows = [(1, 0, 10), (1, 9, 20), (4, 0, 30), (4, 9, 40)]
    after = [(batch, *row) for batch, row in enumerate(rows)]
    found = compared(table("threads ngl", *rows), table("n_batch threads ngl", *after))
    assert base_values(found) == [10, 20, 30, 40]
    found = compared(table("n_batch threads ngl", *after), table("threads ngl", *rows))
    assert base_values(found) == [10, 20, 30, 40]


def test_a_result_that_fits_two_baselines_is_not_judged_by_one_of_them(compared):
    found = compared(table("threads", (4, 9), (1, 3)), llama(("tg8", "3.00")))
    assert base_values(found) == [None]
    assert "matches no result" in doubt(found[0])


def test_a_lone_result_keeps_its_baseline_when_a_setting_changes(compared):
    (found,) = compared(ncnn(4, a=10), ncnn(1, a=20))
    assert (found.status, found.change.base_value) == ("failed", 10)


def test_a_result_that_took_the_name_of_another_keeps_its_own_baseline(compared):
    (found,) = compared(ncnn(a=10, b=50), ncnn(a=20), names=["m/a", "m"])
    assert (found.status, found.change.base_value) == ("failed", 10)


def as_first_stored(metric, name):
    return metric.model_copy(update={"name": name, "origin": None})


def test_an_old_baseline_is_told_by_its_value_from_the_other_results_in_its_log(run):
    log = ncnn(a=10, b=50)
    baseline = baseline_of(as_first_stored(run(log)[0], "m"), log_head=log)
    assert base_values(run(ncnn(a=20, b=50), baseline=baseline)) == [10, None]


def test_the_old_baseline_of_another_key_is_not_in_the_way(run):
    log = ncnn(a=10)
    (stored,) = run(log)
    baseline = baseline_of(*(as_first_stored(stored, key) for key in "mn"), log_head=log)
    assert base_values(run(ncnn(a=20, b=50), baseline=baseline)) == [10, None]


def test_an_old_baseline_is_found_in_the_last_line_of_its_log(run):
    log = ncnn(a=10).rstrip()
    baseline = baseline_of(as_first_stored(run(log)[0], "m"), log_head=log)
    assert base_values(run(ncnn(a=20, b=50), baseline=baseline)) == [10, None]


def test_old_results_are_numbered_without_the_figures_beside_them(compared):
    found = compared(ort(10) + ort(50), ort(20) + ort(50) + ort(1), old=True, excerpt=False)
    assert base_values(found) == [10, 50, None]
