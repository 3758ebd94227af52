import os
import re

import pytest
from mlbench.github.action import pack

from tests.github.runner import obeyed
from tests.support import write


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if not p.is_dir()}


@pytest.fixture
def packed(job, capsys):
    def run():
        pack.main(write(job.workspace / "results.json", "{}"))
        files = contents(job.temp / job.outputs["path"])
        assert files.pop("results.json") == "{}"
        return files, obeyed(capsys.readouterr().out)

    return run


def test_every_pulled_file_gets_a_name_that_an_artifact_may_hold(job, packed):
    names = ["a:0", "a%3A0", 'q"<>|*?', "line\r\nbreak", "back\\slash", "d:1/x", ":" * 200, ".dot"]
    for number, name in enumerate([*names, "输出", os.fsdecode(b"\xff")]):
        write(job.workspace / "cases/infer/files" / name, str(number))
    files, commands = packed()
    assert (sorted(files.values()), commands) == (list("0123456789"), [])
    assert not re.search(r'[":<>|*?\r\n\\]', "".join(files).encode().decode())
    assert files["cases/infer/files/d%3A1/x"] == "5"


def test_neither_links_nor_other_files_of_the_folder_are_uploaded(job, packed):
    secret = write(job.workspace / ".git/config", "credentials")
    files = write(job.workspace / "cases/infer/log.txt", "log").parent
    (files / "file").symlink_to(secret)
    (files / "folder").symlink_to(secret.parent)
    os.mkfifo(files / "pipe")
    uploaded, (warning,) = packed()
    assert uploaded == {"cases/infer/log.txt": "log"}
    assert warning.data.endswith("cases/infer/file, cases/infer/folder, cases/infer/pipe")


@pytest.mark.parametrize(
    ("server", "upload"),
    [("github.com", "true"), ("acme.ghe.com", "true"), ("github.example.com", "false")],
)
def test_an_enterprise_server_gets_a_notice_and_the_folder(
    job, packed, monkeypatch, server, upload
):
    monkeypatch.setenv("GITHUB_SERVER_URL", f"https://{server}")
    _, commands = packed()
    assert job.outputs["upload"] == upload
    assert [command.name for command in commands] == ([] if upload == "true" else ["notice"])
