import pytest
from mlbench import Bar, Bars, CheckResult, Diagram, FileLink, Node, Table, Text
from pydantic import ValidationError


@pytest.mark.parametrize("short", [False, True])
def test_every_kind_of_section_is_stored_and_read_back(short):
    sections = [
        Text(text="a\nb"),
        Table(columns=["name", "n", "share", "none"], rows=[["1", 2**60 + 1, 0.5, None]]),
        Bars(unit="ms", bars=[Bar(label="conv", value=float("inf"), marked=True)]),
        Diagram(nodes=[Node(id=0, label="sink", inputs=[1]), Node(id=1, label="source")]),
        FileLink(path="reproducers/conv"),
    ]
    check = CheckResult(status="passed", message="fine", sections=sections)
    stored = check.model_dump_json(exclude_defaults=short)
    assert CheckResult.model_validate_json(stored).shown_sections() == sections


def test_a_kind_of_section_from_a_later_release_is_passed_over():
    sections = [{"kind": "film", "frames": 3}, {"kind": "text", "text": "kept"}]
    check = CheckResult(status="passed", message="fine", sections=sections)
    assert check.sections == [Text(text="kept")]


@pytest.mark.parametrize("path", ["/etc/hosts", "../other", "a/../../b", "", "."])
def test_a_link_stays_in_the_folder_of_its_case(path):
    with pytest.raises(ValidationError, match="stays inside"):
        FileLink(path=path)


def test_the_profiles_of_the_first_release_are_shown_as_sections():
    diagram, bars = CheckResult(
        status="passed",
        message="fine",
        pipeline=[
            {"id": 0, "type": "MapOp", "children": [1], "workers": 2, "queue_fill": 0.25},
            {"id": 1, "type": "TakeOp", "cpu_percent": 250, "bottleneck": True},
        ],
        pipeline_note="why",
        slowest_operators=[{"name": "conv", "total_ms": 3, "count": 2}],
    ).shown_sections()
    assert bars.bars == [Bar(label="conv", value=3, note="2 calls")]
    assert diagram.note == "why"
    assert [(n.note, n.inputs, n.marked) for n in diagram.nodes] == [
        ("id 0 · 2 workers", [1], False),
        ("id 1", [], True),
    ]
    assert [(g.value, g.note) for node in diagram.nodes for g in node.gauges] == [
        (0.25, "25%"),
        (0, "not sampled"),
        (0, "inline"),
        (1, "250%"),
    ]
