import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlbench.base.errors import InputError
from mlbench.runtimes.mindspore.profiles.ascend import read_timelines
from mlbench.runtimes.mindspore.profiles.reading import ProfileFile

from tests.checks.finished_run import run_check
from tests.support import shared_data, write

RAW = "profiler/PROF_000001_20240101_ABC/device_0/data"
TASKS = f"{RAW}/Framework.task_desc_info.0.slice_0"
TENSORS = f"{RAW}/Framework.tensor_data_info.0.slice_0"
L2 = f"{RAW}/l2_cache.data.0.slice_0"
TIMELINE = "profiler/output_timeline_data_0.txt"
SHAPES = "profiler/dynamic_shape_info_0.json"
HEADER = "op_name, stream_id, start_time(ms), duration(ms)\n"
CLASSIC = {name + end: "\0\1" for name in (TASKS, TENSORS, L2) for end in ("", ".done")} | {
    TIMELINE: HEADER + "Add-op1,5,1.0,0.25\nMul-op2,5,2.0,0.4\nAdd-op1,5,3.0,0.25\n",
    SHAPES: '{"Add": [{"Add-op1": {"op_exe_time": [0.25]}}], "op_type": {"Add": [0.25]}}',
}
OUTPUT = "node_1_20240101_ascend_ms/ASCEND_PROFILER_OUTPUT"
KERNELS, TRACE = f"{OUTPUT}/kernel_details.csv", f"{OUTPUT}/trace_view.json"
CURRENT = {
    KERNELS: 'OP State,Duration(us),Name\ndynamic,"500\t",Add-op1\nstatic,N/A,Mul-op2\n',
    TRACE: '[{"ph": "M"}, {"ph": "X", "name": "host", "dur": "9000.5"}]',
    f"{OUTPUT}/l2_cache.csv": "Hit Rate\n0.9\n",
    "node_2_20240101_ascend_ms/logs/profiler.log": "",
}
MODES = ["graph", "pynative", "dynamic-shape"]


def judged(tmp_path, files, mode="graph", l2_cache=True):
    for name, text in files.items():
        if text is not None:
            write(tmp_path / "prof" / name, text)
    return run_check("ascend", {"dir": "prof", "mode": mode, "l2_cache": l2_cache}, tmp_path)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("files", [CLASSIC, CURRENT], ids=["classic", "current"])
def test_a_whole_profile_passes_and_shows_the_cards_slowest_operator(tmp_path, files, mode):
    result = judged(tmp_path, files, mode)
    assert result.status == "passed"
    assert (result.slowest_operators[0].name, result.slowest_operators[0].total_ms) == (
        "Add-op1",
        0.5,
    )


@pytest.mark.parametrize(
    ("files", "mode", "message"),
    [
        (CLASSIC | {TASKS: None}, "graph", "Framework.task_desc_info*, found 1"),
        (CLASSIC | {TASKS + "1": ""}, "graph", "Framework.task_desc_info*, found 3"),
        (CLASSIC | {TENSORS: None}, "graph", "Framework.tensor_data_info*, found 1"),
        (CLASSIC | {L2: None}, "graph", "at least 2 of"),
        (CLASSIC | {TIMELINE: None}, "pynative", "output_timeline_data_*.txt, found 0"),
        (CLASSIC | {TIMELINE.replace("0", "1"): HEADER}, "pynative", "found 2"),
        (CLASSIC | {TIMELINE: HEADER}, "pynative", "holds no operator"),
        (CLASSIC | {TIMELINE: ""}, "pynative", 'no column "op_name"'),
        (CLASSIC | {TIMELINE: HEADER + "Add,5,1.0\n"}, "pynative", f"{TIMELINE}:2: 3 cells"),
        (CLASSIC | {TIMELINE: HEADER + "Add,5,1,nan\n"}, "graph", '"nan", not a time'),
        (CLASSIC | {SHAPES: None}, "dynamic-shape", "dynamic_shape_*.json, found 0"),
        (CLASSIC | {SHAPES: "{"}, "dynamic-shape", "not valid JSON"),
        (CLASSIC | {SHAPES: '{"op_type": {}}'}, "dynamic-shape", "holds no operator"),
        (CLASSIC | {SHAPES: '{"Add": 3}'}, "dynamic-shape", "should list operators"),
        (CLASSIC | {"profiler/other.csv": 'a,"b\n'}, "graph", "not valid CSV"),
        (CLASSIC | {"profiler/other.txt": "abc\0"}, "graph", "not text"),
        (CLASSIC | {"profiler/other.json": "[1,]"}, "graph", "not a whole JSON array"),
        (CURRENT | {KERNELS: None}, "graph", "kernel_details.csv, found 0"),
        (CURRENT | {KERNELS: "Name,Duration(us)\n"}, "graph", "holds no operator"),
        (CURRENT | {KERNELS: "Name,Duration(us)\na,1\n"}, "dynamic-shape", "is dynamic"),
        (CURRENT | {f"{OUTPUT}/l2_cache.csv": None}, "graph", "l2_cache.csv, found 0"),
        (CURRENT | {TRACE: CURRENT[TRACE][:-1]}, "graph", "the file ends early"),
        (CURRENT | {TRACE: '[{"ph": "X"}]'}, "graph", "the duration of event 1"),
        (CURRENT | {TRACE: "[" * 100_000}, "graph", "not a whole JSON array"),
        (CURRENT | {TRACE: "[" * 100_000 + "]" * 100_000}, "graph", "nested deeper than the limit"),
        (CURRENT | {KERNELS: "Name,Duration(us)\na,N/A\n"}, "graph", "that took any time"),
        (CURRENT | {TRACE: "{}"}, "graph", "does not begin with ["),
        (CURRENT | {TRACE: "[] []"}, "graph", "not a whole JSON array"),
        (CLASSIC | {SHAPES: '{"operator": [], "kernel": []}'}, "graph", "a GPU wrote this"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_assertion_fails_on_a_damaged_copy(tmp_path, files, mode, message):
    result = judged(tmp_path, files, mode)
    assert (result.status, message in result.message) == ("failed", True), result.message


def test_a_missing_file_is_reported_with_what_is_there_instead(tmp_path):
    files = {f"A/{number}": "" for number in range(11)} | {"JOB1/data/x": "", "JOB1/data/y": ""}
    details = judged(tmp_path, files).details
    assert details[-2].endswith(" and 1 more")
    assert details[-1] == "prof/JOB1/data/ holds: x, y"


def test_slices_that_are_all_empty_are_counted_but_not_in_silence(tmp_path):
    result = judged(tmp_path, CLASSIC | {TASKS: "", TASKS + ".done": "", L2 + ".done": ""})
    (warning,) = result.warnings
    assert (result.status, warning.endswith("task_desc_info* is empty.")) == ("passed", True)


def test_l2_cache_data_is_required_only_when_asked_for(tmp_path):
    assert judged(tmp_path, CLASSIC | {L2: None}, l2_cache=False).status == "passed"


@given(st.lists(st.integers() | st.text(max_size=3) | st.lists(st.booleans(), max_size=2)))
def test_a_streamed_array_equals_the_loaded_one(tmp_path_factory, items):
    folder = tmp_path_factory.getbasetemp()
    (folder / "array.json").write_text(json.dumps(items, indent=1))
    assert list(ProfileFile(folder, "array.json").items()) == items


@pytest.mark.parametrize("limit", ["PROFILE_BYTES", "PROFILE_OPERATORS"])
def test_a_profile_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"mlbench.runtimes.mindspore.limits.{limit}", 1)
    assert "the limit of 1" in judged(tmp_path, CLASSIC).message


@pytest.mark.parametrize("version", ["2.0.0", "2.10.0"])
@pytest.mark.parametrize("mode", MODES)
def test_a_real_profile_of_a_cpu_is_not_taken_for_a_cards(version, mode):
    result = run_check("ascend", {"mode": mode}, shared_data(f"mindspore/cpu_profiler/{version}"))
    assert (result.status, "of a run on a CPU" in result.message) == ("failed", True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "files",
    [
        {"profiler/cpu_op_type_info_0.csv": "op_type\nAdd\n"},
        {"n_ascend_ms/FRAMEWORK/cpu_op_type_info_0.csv": "op_type\nAdd\n", TRACE: CURRENT[TRACE]},
    ],
)
def test_a_profile_of_a_cpu_is_not_taken_for_a_cards(tmp_path, files, mode):
    result = judged(tmp_path, files, mode)
    assert (result.status, "of a run on a CPU" in result.message) == ("failed", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["task_time_0.json", "trace_view.json"])
def test_a_trace_sums_up_its_complete_events(tmp_path, name, encoding):
    events = [{"ph": "X", "name": n, "dur": d} for n, d in (("é", 1.5), ("b", "500"), ("é", 998.5))]
    (tmp_path / name).write_text(json.dumps([{"ph": "M"}, *events], indent=1), encoding)
    (timeline,) = read_timelines([ProfileFile(tmp_path, name)])
    assert (timeline.runs, timeline.operators, timeline.total_ms) == (3, 2, pytest.approx(1.5))
    assert [(each.name, each.count) for each in timeline.slowest] == [("é", 2), ("b", 1)]


def test_the_slowest_operators_are_shown_as_bars(tmp_path):
    (bars,) = judged(tmp_path, CLASSIC).sections
    assert [(bar.label, bar.value) for bar in bars.bars] == [("Add-op1", 0.5), ("Mul-op2", 0.4)]


def test_real_files_pass_in_the_folders_where_mindspore_puts_them(tmp_path):
    samples = shared_data("mindspore/ascend")
    shutil.copytree(samples / "classic", tmp_path / "classic/profiler")
    (tmp_path / "current" / OUTPUT).mkdir(parents=True)
    shutil.copyfile(samples / "cann/kernel_details.csv", tmp_path / "current" / KERNELS)
    shutil.copyfile(samples / "cann/task_time_0_2_1.json", tmp_path / "current" / TRACE)
    for layout in ("classic", "current"):
        for mode in ("pynative", "dynamic-shape"):
            assert run_check("ascend", {"dir": layout, "mode": mode}, tmp_path).status == "passed"


def test_every_real_file_gives_its_expected_values():
    data = shared_data("mindspore")
    expected = json.loads((data / "expected.json").read_text())

    def sample(end):
        (name,) = (name for name in expected if name.endswith(end))
        return ProfileFile(data, name), expected[name]

    file, wanted = sample("output_timeline_data_1.txt")
    (timeline,) = read_timelines([file])
    assert (timeline.runs, timeline.operators) == (wanted["rows"], wanted["distinct_ops"])
    assert timeline.total_ms == pytest.approx(wanted["total_duration_ms"])
    slowest = timeline.slowest[0]
    assert (slowest.name, slowest.total_ms) == (wanted["longest_op"], wanted["longest_ms"])

    file, wanted = sample("kernel_details.csv")
    (timeline,) = read_timelines([file])
    assert timeline.runs == wanted["rows"]
    assert timeline.total_ms * 1000 == pytest.approx(wanted["total_duration_us"])
    rows = [row for _, row in file.table([])]
    assert Counter(row["Type"] for row in rows) == wanted["rows_by_type"]
    assert Counter(row["Accelerator Core"] for row in rows) == wanted["rows_by_core"]
    assert max(rows, key=lambda row: float(row["Duration(us)"]))["Name"] == wanted["longest_name"]

    for file, wanted in map(sample, ("task_time_0_2_1.json", "trace_view.json")):
        (timeline,) = read_timelines([file])
        assert Counter(event["ph"] for event in file.items()) == wanted["events_by_ph"]
        assert timeline.total_ms * 1000 == pytest.approx(wanted["total_x_duration_us"])

    file, wanted = sample("classic/dynamic_shape_info_1.json")
    assert read_timelines([file])[0].operators == wanted["op_count"]
    with pytest.raises(InputError, match="a GPU wrote this profile"):
        read_timelines([sample("gpu/dynamic_shape_info_0.json")[0]])

    for folder in ("profiler", "FRAMEWORK"):
        file, wanted = sample(f"{folder}/cpu_op_type_info_0.csv")
        counts = {row["op_type"]: int(row["type_occurrences"]) for _, row in file.table([])}
        assert counts == wanted["occurrences"]
    others = [path for path in (data / "cpu_profiler").rglob("*") if path.is_file()]
    assert len(read_timelines(ProfileFile(data, str(p.relative_to(data))) for p in others)) == 1


@pytest.mark.parametrize("node", ["node_0", "node_2"])
@pytest.mark.parametrize("kernels", [None, "Name,Duration(us)\n"])
def test_the_profile_of_one_card_does_not_cover_for_another(tmp_path, node, kernels):
    other = {
        name.replace("node_1", node): text for name, text in (CURRENT | {KERNELS: kernels}).items()
    }
    result = judged(tmp_path, other | CURRENT)
    assert (result.status, node in result.message) == ("failed", True)


def test_a_trace_without_operators_fails_beside_sound_kernels(tmp_path):
    assert judged(tmp_path, CURRENT | {TRACE: "[]"}).message.endswith("json holds no operator")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (TIMELINE, HEADER + "Add,5,soon,1\n", 'the start is "soon"'),
        (TIMELINE, HEADER + "Add,5,1,1\n,5,2,\n", 'the duration is ""'),
        (TIMELINE, HEADER + "Add,5,1,1,1\n", "5 cells"),
        (TIMELINE, "op_name,start_time(ms)\n", 'no column "duration(ms)"'),
        (SHAPES, "[]", "should be an object"),
        (SHAPES, '{"op_type": {}, "Add": 3}', "should list operators"),
        (SHAPES, '{"Add": [{"a": {"op_exe_time": [1, -1, 1]}}]}', '"-1", not a time'),
        (SHAPES, '{"Add": [{"a": {"op_exe_time": []}, "b": {}}]}', "should list operators"),
        (SHAPES, '{"Add": [{"b": {}, "a": {"op_exe_time": []}}]}', "should list operators"),
        ("profiler/task_time_0.json", "[3]", "event 1 is not an object"),
    ],
)
def test_damage_is_named_anywhere_in_a_file(tmp_path, name, text, message):
    result = judged(tmp_path, CLASSIC | {name: text})
    assert (result.status, message in result.message) == ("failed", True), result.message


def test_a_file_that_is_not_text_fails(tmp_path):
    (tmp_path / "prof/profiler").mkdir(parents=True)
    (tmp_path / "prof/profiler/other.txt").write_bytes(b"fine\n\xff\n")
    assert "other.txt: not text" in judged(tmp_path, CLASSIC).message
