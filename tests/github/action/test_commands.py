from hypothesis import given
from hypothesis import strategies as st
from mlbench.github.action import commands

from tests.github.runner import obeyed

PIECES = ["::", "##[", "]", "error", "endgroup", "stop-commands", "\r", "\n", " ", "%0A", "%", ","]
texts = st.lists(st.sampled_from([*PIECES, "\x1b[0m", "\x85", "#", "[", "=", "x"])).map("".join)


def test_the_model_of_the_runner_obeys_both_forms_and_a_fence():
    log = " ::ERROR a=%2C::x%0A\rsaid ##[set-output name=a;]1\n::stop-commands::t\n::error::\n::t::"
    assert [(c.name, c.properties, c.data) for c in obeyed(log)] == [
        ("error", {"a": ","}, "x\n"),
        ("set-output", {"name": "a"}, "1"),
    ]


@given(texts, texts)
def test_no_text_in_a_group_is_a_command_even_without_the_fence(title, text):
    group = commands.group(title, text)
    unfenced = group.replace("\n::stop-commands::", "\n", 1)
    for log in (group, unfenced):
        assert [command.name for command in obeyed(log)] == ["group", "endgroup"]


def test_all_groups_share_one_fence():
    assert commands.group("a", "x").split("\n")[1] == commands.group("b", "y").split("\n")[1]


@given(texts, texts)
def test_an_annotation_arrives_as_it_was_written(title, message):
    (command,) = obeyed(commands.command("error", message, title=title, line=3))
    assert command.properties == {"title": commands.inert(title), "line": "3"}
    assert command.data == commands.inert(message)


def test_an_output_cannot_set_another_and_outlasts_what_a_stage_wrote(job):
    (job.temp / "output").write_text("status=passed")
    commands.set_outputs({"status": "failed", "results": "a\nstatus=passed"})
    assert job.outputs == {"status": "failed", "results": "a\nstatus=passed"}
