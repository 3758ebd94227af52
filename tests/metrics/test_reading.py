import json
import tracemalloc

import pytest
from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.base.search.patterns import find_all
from mlbench.metrics.extract.pattern import whole_number
from mlbench.metrics.extract.reading import Run, read
from mlbench.metrics.spec import MetricSpec, PairedSpec
from pydantic import ValidationError

from tests.metrics.driving import series_of, with_logs

AVG = {"pattern": r"avg (\S+) ms"}
NCNN = "a min = 1 max = 9 avg = 2.5\nb min = 1 max = 9 avg = 4.5\n"


@pytest.fixture
def take(tmp_path):
    return lambda spec, text, name="m": with_logs(
        tmp_path, series_of(spec, name=name), lambda turn: text
    )


@pytest.mark.parametrize(
    ("spec", "text", "value"),
    [
        ({"pattern": r"avg ([\d.]+) ms"}, "min 1 ms, avg 12.5 ms\r\n", 12.5),
        ({"pattern": r"took ([\d.]+)"}, "It took 12.5.", 12.5),
        ({"pattern": r"^(\d+)$"}, "run 1\r\r\n42\r\r\n", 42),
        ({"pattern": r"avg ([\d.]+) ms"}, "avg \x1b[1m7\x1b[0m ms", 7),
        ({"pattern": r"(min|avg) (?P<value>\d+)"}, "avg 3", 3),
        ({"pattern": r"range=([\d.]+)"}, "range=1.5,2.5", 1.5),
        ({"pattern": r"run,\d+,(\d+),"}, "run,1,25,3", 25),
        ({"pattern": r"(\d+) ms"}, "conv-25 ms", 25),
        (AVG, "avg 12,5 ms", 12.5),
        (AVG, "avg 0,125 ms", 0.125),
        (AVG, "avg 1,234.5 ms", 1234.5),
        (AVG, "avg 1.234,5 ms", 1234.5),
        (AVG, "avg 1.2e-05 ms", 1.2e-5),
        (AVG | {"decimal": "comma"}, "avg 1,234 ms", 1.234),
        (AVG | {"decimal": "point"}, "avg 1,234 ms", 1234),
        (AVG, "avg 2 ms\navg 2.0 ms", 2),
        *(
            (AVG | {"pick": pick}, "avg 2 ms\navg 9 ms\navg 1 ms\navg 4 ms", value)
            for pick, value in {
                "first": 2,
                "last": 4,
                "min": 1,
                "max": 9,
                "mean": 4,
                "median": 3,
                "sum": 16,
            }.items()
        ),
        ({"query": "a.ms"}, '{"a": {"ms": 3.5}}', 3.5),
        ({"query": "ms"}, '{"ms": "3.5"}', 3.5),
        ({"query": "[].ms", "pick": "max"}, '[{"ms": 1}, {"ms": 2}]', 2),
        (AVG | {"min": -5}, "avg -3 ms", -3),
        (AVG | {"max": 0}, "avg 0 ms", 0),
        ({"runtime": "auto", "select": "b"}, NCNN, 4.5),
        ({"runtime": "ncnn", "select": "a*", "figure": "max_ms"}, NCNN, 9),
    ],
)
def test_a_number_is_read_as_it_was_meant(take, spec, text, value):
    (metric,) = take(spec, text)
    assert (metric.value, metric.status) == (value, "passed")


@pytest.mark.parametrize(
    ("spec", "text", "said"),
    [
        (AVG, "all done", "nothing in the log matches"),
        (AVG, "", "nothing in the log matches"),
        *((AVG, f"avg {x} ms", "not a finite") for x in ("nan", "-inf", "1e999", "1.2.3", "1_0")),
        (AVG, "avg 1,234 ms", "may be 1.234 or 1234"),
        (AVG, "avg 1 ms\navg 2 ms", "several values"),
        (AVG | {"pick": "sum"}, "avg 1e308 ms\navg 1e308 ms", "not a finite"),
        *(
            ({"pattern": r"([\d.]+) ms"}, f"avg {x} ms", "takes only")
            for x in ("12,5", "-3", "1e-05", "1,234.5")
        ),
        *(({"pattern": r"avg (\d+)"}, f"avg {x}", "takes only") for x in ("12,5", "1.5", "2e3")),
        ({"pattern": r"avg.*([\d.]+) ms"}, "avg 125 ms", "takes only"),
        ({"pattern": r"avg.*([\d.]+) ms"}, "avg 12,5 ms", "takes only"),
        ({"pattern": r"avg.*?([\d.]+) ms"}, "avg = -5 ms", "takes only"),
        ({"pattern": r"avg(?: (\d+))?"}, "avg", "not a finite"),
        (AVG | {"max": 5}, "avg 0 ms", "nothing was measured"),
        (AVG | {"max": 5}, "avg -1 ms", "nothing was measured"),
        (AVG | {"unit": "ms"}, "avg 0 ms", "nothing was measured"),
        (AVG | {"max_regression": "3%", "min": 0}, "avg 0 ms", "above zero"),
        ({"query": "ms"}, "{}", "finds nothing"),
        ({"query": "ms"}, "loading\n{}", "not JSON"),
        ({"query": "sum(ms)"}, '{"ms": "x"}', "does not fit"),
        *(({"query": "ms"}, f'{{"ms": {x}}}', "not a finite") for x in ("NaN", "true", "{}")),
        ({"query": "ms", "file": "out.json"}, "", "left no file"),
        ({"runtime": "litert"}, NCNN, "no timing from litert"),
        ({"runtime": "ncnn", "select": "c"}, NCNN, "Choose from: a, b"),
        ({"runtime": "ncnn", "figure": "p99_ms"}, NCNN, "has no p99_ms"),
        ({"runtime": "ncnn", "better": "higher"}, NCNN, "better when lower"),
        ({"runtime": "ncnn"}, NCNN.replace("4.5", "nan"), "not a finite"),
        ({"runtime": "ncnn"}, NCNN.replace("4.5", "0.00"), "m/b is 0 ms"),
    ],
)
def test_a_figure_in_doubt_fails_the_case(take, spec, text, said):
    with pytest.raises(CaseFault, match=r'^metric "m"') as caught:
        take(spec, text)
    assert said in str(caught.value)


def test_a_runtime_gives_a_metric_for_each_result(take):
    found = take({"runtime": "ncnn", "max": 3}, NCNN)
    assert [(each.name, each.unit, each.status) for each in found] == [
        ("m/a", "ms", "passed"),
        ("m/b", "ms", "failed"),
    ]


def test_start_up_and_memory_are_kept_but_not_held_to_the_latency_budget(take):
    text = (
        "Session creation time cost: 0.5 s\nAverage inference time cost: 2 ms\n"
        "Peak working set size: 104857600 bytes\n"
    )
    found = take({"runtime": "onnxruntime", "max": 3}, text)
    assert [(each.name, each.value, each.unit, each.status) for each in found] == [
        ("m", 2, "ms", "passed"),
        ("m.load_ms", 500, "ms", "passed"),
        ("m.peak_memory_mib", 100, "MiB", "passed"),
    ]


def test_a_result_that_a_later_run_lacks_fails_the_case(tmp_path):
    logs = iter([NCNN + "c min = 1 max = 9 avg = 3\n", NCNN])
    with pytest.raises(CaseFault, match='only some of the runs give "m/c"'):
        with_logs(tmp_path, series_of({"runtime": "ncnn"}, repeat=2), lambda turn: next(logs))


def test_an_optional_metric_may_be_absent_but_not_unreadable(take):
    optional = AVG | {"optional": True}
    assert take(optional, "done") == []
    assert take(optional | {"unit": "ms"}, "avg 0 ms")[0].value == 0
    with pytest.raises(CaseFault, match="not a finite number"):
        take(optional, "avg nan ms")


def test_the_unit_comes_from_the_name(take):
    assert take(AVG, "avg 1 ms", name="latency_ms")[0].unit == "ms"
    assert take(AVG, "avg 1 ms", name="items")[0].unit == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("source", [{"query": "ms"}, {"pattern": r'^\{"ms": (\d+)'}])
def test_a_file_is_read_however_it_was_saved(take, tmp_path, source, encoding):
    (tmp_path / "run[1].json").write_text(json.dumps({"ms": 7}), encoding)
    for name in ("run[1].json", "*.json"):
        assert take(source | {"file": name}, "")[0].value == 7


def test_a_match_may_cross_the_blocks_in_which_a_log_is_read(take):
    filler = "x" * (limits.LOG_LINE_BYTES - 20) + "\n"
    text = f"{filler}took 1\n2\n{'took 4':>30}\n8\ntook 16\n32\n"
    assert take({"pattern": r"took \d+\n(\d+)", "pick": "sum"}, text)[0].value == 42


@pytest.mark.parametrize("spec", [AVG, {"runtime": "auto"}])
def test_a_large_log_is_not_held_in_memory(tmp_path, spec):
    log = Output(tmp_path / "log.txt")
    log.path.write_text(("x" * 127 + "\n") * 200_000 + "avg 2.5 ms\n" + NCNN)
    tracemalloc.start()
    readings = read("m", MetricSpec(**spec), Run(log, log, tmp_path, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert readings[0].value == 2.5
    assert peak < log.size / 3


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({}, "has no source"),
        (AVG | {"wall_time": "true"}, "has pattern and wall_time"),
        ({"pattern": r"(\d)(\d)"}, "2 groups"),
        ({"pattern": "("}, "not a valid regular expression"),
        ({"query": "a["}, "not a valid JMESPath"),
        ({"runtime": "ncn"}, 'Did you mean "ncnn"'),
        (AVG | {"select": "a"}, "has no effect"),
        (AVG | {"min": 2, "max": 1}, "is above max"),
        (AVG | {"max": 0, "optional": True}, "could pass unseen"),
        (AVG | {"max": "nan"}, "finite"),
        (AVG | {"max_regression": "3"}, "Write 3%"),
        (AVG | {"file": "../x"}, "not inside the work folder"),
    ],
)
def test_a_mistaken_metric_is_refused_with_its_cause(spec, said):
    with pytest.raises(ValidationError, match=said):
        MetricSpec(**spec)


def test_both_variants_need_the_same_keys():
    with pytest.raises(ValidationError, match='has "threads"'):
        PairedSpec(base={"threads": "1"}, candidate={})


@pytest.mark.parametrize(
    ("pattern", "sound", "value", "cut"),
    [
        (r"([\d.]+)s", "real\t0m2.500s", 2.5, "real\t1m2.500s"),
        (r"\d+m([\d.]+)s", "real 0m2.500s", 2.5, "real 1h0m2.500s"),
        (r"([\d.]+) s", "resnet50m 2.5 s", 2.5, "took 1min 2.5 s"),
        (r"([\d.]+)elapsed", "0:02.50elapsed", 2.5, "1:02.50elapsed"),
        (r"([\d.]+) total", "0:00:02 total", 2, "1:00:02 total"),
        (r"([\d.]+) ms", "layer3:12.5 ms", 12.5, "avg 1_234.5 ms"),
        (r"([\d.]+) ms", "conv_1_234 ms", 234, "avg 1\xa0234.5 ms"),
        (r"elapsed ([\d.]+)", "elapsed 12: done", 12, "elapsed 1:02.50"),
        (r"size (\d+)", "size 10x20", 10, "size 0x400"),
        (r"run \d:([\d.]+)", "run 1:12.5", 12.5, "run 1:1_000"),
    ],
)
def test_a_part_of_a_duration_or_of_a_grouped_number_is_refused(pattern, sound, value, cut):
    assert float(whole_number(next(find_all(pattern, sound)))) == value
    with pytest.raises(CaseFault, match="takes only"):
        whole_number(next(find_all(pattern, cut)))
