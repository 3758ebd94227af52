import json
import re

import pytest
import yaml
from mlbench.base.errors import InputError
from mlbench.github.action.inputs import command_line, label_of
from mlbench.github.settings import Names

from tests.github.job import BASE
from tests.support import PROJECT, write

pytestmark = pytest.mark.usefixtures("job")


def test_each_input_stays_one_argument_whatever_it_holds():
    inputs = {
        "manifest": "--odd $(id).yml",
        "set": "a=1 2; echo\r\n\n  b='x'",
        "tags": "-x,y",
        "comment": "True",
        "check": "false",
        "changed-only": "true",
        "args": "-k 'infer[model=$HOME]'",
    }
    assert command_line(inputs, "L") == [
        *("run", "--label=L", "--tags=-x,y", "--no-check", "--comment", "--set=a=1 2; echo"),
        *("--set=b='x'", f"--changed-since={BASE}", "-k", "infer[model=$HOME]"),
        *("--", "--odd $(id).yml"),
    ]


def test_changed_only_runs_everything_on_a_push(job):
    job.set_event({"before": BASE})
    assert command_line({"changed-only": "true"}, "L") == ["run", "--label=L"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"command": "marge"}, 'Did you mean "merge"?'),
        ({"comment": "yes"}, "Write true or false."),
        ({"upload": "1"}, "Write true or false."),
        ({"args": "'open"}, "Check its quotes."),
        ({"command": "merge"}, "needs the input results"),
        ({"command": "merge", "results": "none"}, "holds no results.json"),
        ({"command": "merge", "shard": "1/2"}, "does not go with"),
        ({"results": "shards"}, "does not go with"),
    ],
)
def test_a_wrong_input_is_named(inputs, message):
    with pytest.raises(InputError, match=re.escape(message)):
        command_line(inputs, "L")


def test_merge_finds_one_downloaded_artifact_or_many_and_publish_takes_one(job):
    for name in ("one", "many/b", "many/a", "one/cases"):
        write(job.workspace / name / "results.json", "")
    assert command_line({"command": "merge", "results": "one"}, "L")[3:] == ["one"]
    assert command_line({"command": "merge", "results": "many"}, "L")[3:] == ["many/a", "many/b"]
    with pytest.raises(InputError, match="2 results"):
        command_line({"command": "publish", "results": "many"}, "L")


def test_names_differ_across_a_matrix_and_between_uses_in_one_job():
    long = "x" * 300
    cells = [None, None, {"a": 1}, {"b": 1}, {"a": "1/"}, {"a": {"b": 1}}, {"a": f"{long}1"}]
    names = [Names(label_of({"matrix": json.dumps(cell)})) for cell in [*cells, {"a": f"{long}2"}]]
    assert [name.label for name in names[:3]] == ["CI / test", "CI / test #2", "CI / test (a=1)"]
    for part in (Names.artifact, lambda name: name.check, lambda name: name.comment_marker):
        assert len(set(map(part, names))) == len(names)
    assert all(re.fullmatch(r"[\w.-]{1,200}", name.artifact()) for name in names)


def test_shards_share_a_label():
    assert label_of({"shard": "1/3", "matrix": '{"os": "a", "shard": 1}'}) == "CI / test (os=a)"
    assert label_of({"shard": "2/3", "matrix": '{"os": "a", "n": "2/3"}'}) == "CI / test (os=a)"


def test_the_docs_list_every_input_and_output():
    action = yaml.safe_load((PROJECT / "action.yml").read_text())
    page = (PROJECT / "docs/github.md").read_text()
    assert [n for n in [*action["inputs"], *action["outputs"]] if f"\n| `{n}` |" not in page] == []
