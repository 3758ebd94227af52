import json
import shutil

import pytest
from mlbench.runtimes.mindspore.profiles.minddata import Cpu, read_iteration, read_pipeline
from mlbench.runtimes.mindspore.profiles.reading import ProfileFile
from pydantic import ValidationError

from tests.checks.finished_run import run_check, shown
from tests.support import shared_data

PIPELINE = "pipeline_profiling_1.json"
CPU = "minddata_cpu_utilization_1.json"
ITERATOR = "dataset_iterator_profiling_1.txt"
WANTED = {
    "dir": "prof",
    "ops": ["GeneratorOp", "MapOp", "BatchOp", "RepeatOp"],
    "op_count": 4,
    "batches": 2,
    "sampling_interval_ms": 20,
}
MEMORY = {
    "process_memory_info": ["pss_mbytes", "rss_mbytes", "vss_mbytes"],
    "system_memory_info": [f"{kind}_sys_memory_mbytes" for kind in ("available", "total", "used")],
}


def save_profile(folder, sizes=(0, 0, 16), waiting=0, rank=1):
    """Repeat < Batch < Map < Generator, whose queues hold `sizes` of 16."""
    operators = [
        {
            "op_id": number,
            "op_type": f"{name}Op",
            "num_workers": 2,
            "children": [number + 1][: 3 - number],
            "metrics": None
            if size is None
            else {"output_queue": {"length": 16, "size": [size] * 3}},
        }
        for number, (name, size) in enumerate(
            zip(("Repeat", "Batch", "Map", "Generator"), (None, *sizes), strict=True)
        )
    ]
    usage = {"user_utilization": [10, 30], "sys_utilization": [5, 5]}
    cpu = {"op_info": [{"op_id": number, "metrics": usage} for number in range(4)]}
    cpu |= {group: {key: [90.5, 91] for key in keys} for group, keys in MEMORY.items()}
    heads = (("0 1", 0), ("0 2", 7), ("0 0", 7), ("1 16", waiting))
    texts = {
        PIPELINE: json.dumps({"sampling_interval": 20, "op_info": operators}),
        CPU: json.dumps(cpu | {"sampling_interval": 20}),
        ITERATOR: "".join(f"{a} {batch} {b} 99\n" for batch in (1, 2) for a, b in heads),
    }
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name.replace("_1.", f"_{rank}.")).write_text(text)
    return folder


def in_json(name, path, value):
    """`...` removes the key."""

    def damage(folder):
        node = document = json.loads((folder / name).read_text())
        for key in path[:-1]:
            node = node[key]
        node.pop(path[-1]) if value is ... else node.__setitem__(path[-1], value)
        (folder / name).write_text(json.dumps(document))

    return damage


def in_text(name, change):
    return lambda folder: (folder / name).write_text(change((folder / name).read_text()))


def without_lines(count):
    return lambda text: "".join(text.splitlines(keepends=True)[:-count])


QUEUE = ("op_info", 1, "metrics", "output_queue")
DAMAGES = [
    (in_json(PIPELINE, ("op_info", 1, "op_type"), "FilterOp"), "has an extra FilterOp"),
    (in_json(PIPELINE, ("op_info", 0, "metrics"), {"output_queue": {"length": 1, "size": []}}),
     "is inline, so its metrics should be null"),
    (in_json(PIPELINE, ("op_info", 1, "metrics"), None), "is not inline, yet it has no"),
    (in_json(PIPELINE, (*QUEUE, "size"), ...), "output_queue.size: field required"),
    (in_json(PIPELINE, (*QUEUE, "length"), ...), "output_queue.length: field required"),
    (in_json(PIPELINE, ("op_info", 1, "children"), [0]), "do not form one tree"),
    (in_json(PIPELINE, ("op_info", 1, "children"), [77]), "do not form one tree"),
    (in_json(PIPELINE, ("op_info",), []), "op_info: list should have at least 1"),
    (in_json(PIPELINE, ("sampling_interval",), 7), "sampling interval of"),
    (in_json(CPU, ("sampling_interval",), 7), "the CPU file has a sampling interval of 7"),
    (in_json(CPU, ("op_info", 0), ...), "the CPU file has"),
    *[
        (in_json(CPU, (group, key), value), f"{group}.{key}")
        for group, keys in MEMORY.items()
        for key in keys
        for value in ([0], [], ...)
    ],
    (in_text(ITERATOR, without_lines(1)), "each batch should have four"),
    (in_text(ITERATOR, without_lines(4)), "batches, found"),
    (in_text(ITERATOR, lambda text: ""), "0 lines"),
    (in_text(ITERATOR, lambda text: "no numbers\n" + text), f"{ITERATOR}:1: a line should be"),
    (in_text(ITERATOR, lambda text: text.replace("0 2 2", "0 2 9")), "line 2 of 4 for batch 2"),
    (in_text(PIPELINE, lambda text: text[:40]), f"prof/{PIPELINE}:1:"),
    (in_text(CPU, lambda text: "[]"), "should be an object"),
    *[
        (lambda folder, name=name: (folder / name).unlink(), f"lacks prof/{name}")
        for name in (PIPELINE, CPU, ITERATOR)
    ],
]  # fmt: skip


@pytest.fixture(params=["made", "real"])
def profile(request, tmp_path):
    """A sound profile in tmp_path/prof, and the keys that describe it."""
    if request.param == "made":
        save_profile(tmp_path / "prof")
        return WANTED
    (tmp_path / "prof").mkdir()
    for file in shared_data("mindspore/minddata/2.10.0/three_epochs").iterdir():
        shutil.copyfile(file, tmp_path / "prof" / file.name)
    ops = ["GeneratorOp", "BatchOp", "EpochCtrlOp"]
    return {"dir": "prof", "ops": ops, "batches": 12, "sampling_interval_ms": 1000}


@pytest.mark.parametrize(("damage", "message"), DAMAGES, ids=[text for _, text in DAMAGES])
def test_each_assertion_fails_on_a_damaged_copy(tmp_path, profile, damage, message):
    assert run_check("minddata", profile, tmp_path).status == "passed"
    damage(tmp_path / "prof")
    result = run_check("minddata", profile, tmp_path)
    assert result.status == "failed"
    assert message in shown(result)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"op_count": 5}, "expected 5 operators, found 4"),
        ({"ops": [*WANTED["ops"], "MapOp"]}, "lacks MapOp"),
        ({"ops": WANTED["ops"][1:]}, "has an extra GeneratorOp"),
        ({"sampling_interval_ms": 21}, "expected a sampling interval of 21 ms"),
        ({"rank": 0}, "no MindData profile of rank 0"),
        ({"dir": "elsewhere"}, f"prof/ holds: {ITERATOR}"),
    ],
)
def test_a_sound_profile_of_another_pipeline_fails(tmp_path, keys, message):
    save_profile(tmp_path / "prof")
    result = run_check("minddata", WANTED | keys, tmp_path)
    assert (result.status, message in shown(result)) == ("failed", True)


def test_every_rank_that_is_found_is_checked(tmp_path):
    save_profile(save_profile(tmp_path / "prof", rank=0))
    assert "1 other profile passed too" in run_check("minddata", WANTED, tmp_path).message
    in_text(ITERATOR, without_lines(4))(tmp_path / "prof")
    assert run_check("minddata", WANTED, tmp_path).message.startswith("rank 1: expected 2")
    assert run_check("minddata", WANTED | {"rank": 0}, tmp_path).status == "passed"


def test_absent_passes_only_while_no_file_of_a_profile_is_there(tmp_path):
    keys = {"dir": "prof", "absent": True}
    assert "does not exist" in run_check("minddata", keys, tmp_path).warnings[0]
    (tmp_path / "prof").mkdir()
    result = run_check("minddata", keys, tmp_path)
    assert (result.status, result.warnings) == ("passed", [])
    (tmp_path / "prof" / CPU).touch()
    assert run_check("minddata", keys, tmp_path).status == "failed"
    with pytest.raises(ValidationError, match="goes only with"):
        run_check("minddata", keys | {"batches": 1})


@pytest.mark.parametrize(
    ("sizes", "waiting", "culprits"),
    [
        ((0, 0, 0), 0, ["GeneratorOp"]),
        ((0, 1, 15), 0, ["MapOp"]),
        ((0, 16, 16), 0, ["BatchOp"]),
        ((16, 0, 0), 15, []),
    ],
)
def test_the_bottleneck_is_where_full_queues_meet_empty_ones(tmp_path, sizes, waiting, culprits):
    result = run_check("minddata", WANTED, save_profile(tmp_path / "prof", sizes, waiting).parent)
    assert [operator.type for operator in result.pipeline if operator.bottleneck] == culprits
    assert (culprits or ["consumer sets the pace"])[0] in result.pipeline_note
    assert [operator.queue_fill for operator in result.pipeline] == [None, *(s / 16 for s in sizes)]
    assert {operator.cpu_percent for operator in result.pipeline} == {25}


def test_a_run_too_short_for_three_samples_names_no_bottleneck(tmp_path):
    in_json(PIPELINE, (*QUEUE, "size"), [0])(save_profile(tmp_path / "prof"))
    (diagram,) = run_check("minddata", WANTED, tmp_path).sections
    assert [node.marked for node in diagram.nodes] == [False] * 4
    assert "With 1 queue sample no operator can be named" in diagram.note


def test_the_forms_of_other_releases_are_read(tmp_path):
    folder = save_profile(tmp_path / "prof")
    in_json(PIPELINE, ("op_info", 0, "op_type"), "DeviceQueueOp")(folder)
    in_json(PIPELINE, ("op_info", 3, "children"), ...)(folder)
    in_text(ITERATOR, lambda text: text.replace(" 99", ""))(folder)
    assert run_check("minddata", {"dir": "prof", "batches": 2}, tmp_path).status == "passed"
    iteration = read_iteration(ProfileFile(folder, ITERATOR))
    assert (iteration.batches, iteration.starved, iteration.batch_time_ms) == (2, 2, 14)


def pipeline_values(file):
    pipeline = read_pipeline(file)
    return {
        "sampling_interval_ms": pipeline.sampling_interval,
        "op_count": len(pipeline.op_info),
        "op_ids": [operator.op_id for operator in pipeline.op_info],
        "op_types": [operator.op_type for operator in pipeline.op_info],
        "root_op_type": pipeline.roots[0].op_type,
        "inline_op_types": [o.op_type for o in pipeline.op_info if o.metrics is None],
        "queue_samples": pipeline.samples,
    }


def test_every_real_profile_gives_its_expected_values():
    data = shared_data("mindspore")
    expected = json.loads((data / "expected.json").read_text())
    old = "ascend/classic/pipeline_profiling_1.json"
    assert pipeline_values(ProfileFile(data, old)) == expected[old]
    folders = sorted(data.glob("minddata/*/*"))
    assert folders
    for folder in folders:
        wanted = expected[str(folder.relative_to(data))]
        if not wanted["files"]:
            assert run_check("minddata", {"absent": True}, folder).status == "passed"
            assert run_check("minddata", {}, folder).status == "failed"
            continue
        result = run_check("minddata", {"ops": wanted["op_types"], "rank": wanted["rank"]}, folder)
        assert result.status == "passed", folder
        cpu = ProfileFile(folder, CPU).model(Cpu)
        iteration = read_iteration(ProfileFile(folder, ITERATOR))
        found = pipeline_values(ProfileFile(folder, PIPELINE)) | {
            "cpu_op_count": len(cpu.op_info),
            "cpu_samples": len(cpu.time_stamp),
            "peak_rss_mbytes": max(cpu.process_memory_info.rss_mbytes),
            "batches": iteration.batches,
            "iterator_lines": iteration.batches * 4,
            "total_batch_time_ms": iteration.batch_time_ms,
            "batches_with_empty_queue": iteration.starved,
        }
        assert found == {key: wanted[key] for key in found}, folder
        culprits = [operator.type for operator in result.pipeline if operator.bottleneck]
        assert culprits == (["GeneratorOp"] if wanted.get("slow_side") == "source" else [])
        assert wanted.get("slow_side") != "consumer" or "consumer sets" in result.pipeline_note


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (in_json(CPU, ("sampling_interval",), 21), "the CPU file has a sampling interval of 21"),
        (in_json(CPU, ("op_info", 3), ...), "the CPU file has 3 operators"),
        (in_json(PIPELINE, ("op_info", 1, "children"), []), "do not form one tree"),
        (in_json(PIPELINE, ("op_info", 1, "children"), [2, 77]), "do not form one tree"),
        (in_json(PIPELINE, ("op_info", 1, "children"), [77, 2]), "do not form one tree"),
        (in_text(ITERATOR, lambda text: text.replace("0 2 2", "0 2 1")), "line 2 of 4 for batch 2"),
        (in_text(ITERATOR, lambda text: text.replace("0 2 2", "0 1 2")), "line 2 of 4 for batch 2"),
        (in_text(ITERATOR, lambda text: text.replace("1 16 2", "0 16 2")), "line 4 of 4"),
        (in_text(ITERATOR, lambda text: text.replace("1 16 2", "2 16 2")), "line 4 of 4"),
        (in_text(ITERATOR, lambda text: text.replace(" 99", " 9 9")), "five whole numbers"),
        (in_text(ITERATOR, lambda text: text + "0 1 3\n"), "five whole numbers"),
        (in_text(ITERATOR, lambda text: text.replace(" 99", " x")), "five whole numbers"),
        (in_text(ITERATOR, lambda text: text + "\n0 1 3 0 99\n"), "each batch should have four"),
    ],
)
def test_damage_fails_where_nothing_is_asked_of_the_pipeline(tmp_path, damage, message):
    damage(save_profile(tmp_path / "prof"))
    result = run_check("minddata", {"dir": "prof"}, tmp_path)
    assert (result.status, message in result.message) == ("failed", True), result.message


def test_operators_that_feed_each_other_apart_from_the_root_are_no_tree(tmp_path):
    folder = save_profile(tmp_path / "prof")
    in_json(PIPELINE, ("op_info", 1, "children"), [])(folder)
    in_json(PIPELINE, ("op_info", 3, "children"), [2])(folder)
    assert "do not form one tree" in run_check("minddata", {"dir": "prof"}, tmp_path).message


def test_a_later_rank_covers_neither_for_an_earlier_one_nor_for_a_missing_one(tmp_path):
    for rank in range(3):
        folder = save_profile(tmp_path / "prof", rank=rank)
    assert "no MindData profile" in run_check("minddata", WANTED | {"rank": 3}, tmp_path).message
    in_text(ITERATOR, without_lines(4))(folder)
    assert run_check("minddata", WANTED, tmp_path).status == "failed"


def test_two_operators_with_one_id_are_no_tree(tmp_path):
    folder = save_profile(tmp_path / "prof")
    in_json(PIPELINE, ("op_info", 2, "op_id"), 3)(folder)
    in_json(PIPELINE, ("op_info", 2, "children"), [])(folder)
    in_json(PIPELINE, ("op_info", 1, "children"), [3])(folder)
    assert "do not form one tree" in run_check("minddata", {"dir": "prof"}, tmp_path).message
