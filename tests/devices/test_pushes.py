import errno
import os

import pytest
from mlbench.base.cause import CaseFault
from mlbench.devices.protocol import Push
from mlbench.devices.pushes import expand, unreadable


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/f").write_text("in the folder")
    (tmp_path / "f").write_text("loose")
    os.mkfifo(tmp_path / "d/pipe")
    return tmp_path


def test_a_later_push_replaces_a_file_of_an_earlier_one(folder):
    groups = expand([Push(folder / "d", "d"), Push(folder / "f", "./d/f")])
    assert [[(item.to, item.size) for item in group] for group in groups] == [
        [("d", 0)],
        [("d/f", 5)],
    ]


@pytest.mark.parametrize(
    ("pushes", "message"),
    [
        ([("absent", "a")], "No such file"),
        ([("d/pipe", "a")], "not a file or a folder"),
        ([("f", "a/../../b")], "outside the work folder"),
        ([("f", "/a")], "outside the work folder"),
        ([("f", "a"), ("f", "a/b")], "also a folder"),
        ([("f", "a"), ("d", "a")], "also a folder"),
    ],
)
def test_what_cannot_be_pushed_is_refused_with_the_reason(folder, pushes, message):
    with pytest.raises(CaseFault, match=message):
        expand([Push(folder / source, to) for source, to in pushes])


def test_a_loop_of_links_is_refused(folder):
    (folder / "d/up").symlink_to(folder)
    with pytest.raises(CaseFault, match="loop"):
        expand([Push(folder / "d", "d")])


def test_a_runner_without_descriptors_is_not_the_fault_of_the_file():
    with pytest.raises(OSError, match="Too many"):
        unreadable(OSError(errno.EMFILE, "Too many open files", "model"))
    assert unreadable(OSError(errno.EACCES, "Permission denied", "model")).code == "push"
