"""The pages on causes, the lab and devices stay in step with the source."""

import ast
import re

from mlbench.devices.adb.spec import AdbSpec
from mlbench.devices.container.spec import ContainerSpec
from mlbench.devices.posix.spec import RemoteSpec
from mlbench.devices.spec import DeviceSpec
from mlbench.devices.ssh.spec import SshSpec
from mlbench.manifest.lab import read_lab

from tests.support import PROJECT, write

NAMES_A_CAUSE = {"LabFault", "CaseFault", "Cause", "KnownError", "HealthProblem"}
SOURCES = [path.read_text(encoding="utf-8") for path in (PROJECT / "agent").rglob("*.py")]


def page(name):
    return (PROJECT / "docs" / name).read_text(encoding="utf-8")


def first_column(name):
    return set(re.findall(r"^\| `([\w-]+)` \|", page(name), re.MULTILINE))


def literals(node):
    if isinstance(node, ast.IfExp):
        return literals(node.body) | literals(node.orelse)
    return {node.value} if isinstance(node, ast.Constant) else set()


def codes_in_the_source():
    codes = set()
    for node in (node for source in SOURCES for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in NAMES_A_CAUSE:
            for code in [
                *node.args[:1],
                *(key.value for key in node.keywords if key.arg == "code"),
            ]:
                codes |= literals(code)
    return codes


def test_every_cause_is_explained():
    codes = codes_in_the_source()
    assert {"disk-full", "missing-library", "too-hot"} <= codes
    assert codes - first_column("causes.md") == set()


def test_no_cause_is_explained_that_cannot_occur():
    source = "\n".join(SOURCES)
    assert [code for code in first_column("causes.md") if f'"{code}"' not in source] == []


def test_every_key_of_the_lab_file_is_explained():
    of_containers = ContainerSpec.model_fields.keys() - RemoteSpec.model_fields.keys()
    assert first_column("lab.md") == of_containers | DeviceSpec.model_fields.keys()


def test_every_key_of_a_phone_or_a_board_is_explained():
    keys = (AdbSpec.model_fields | SshSpec.model_fields).keys() - DeviceSpec.model_fields.keys()
    assert keys - first_column("devices.md") == set()


def test_the_lab_files_in_the_docs_are_valid(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", page("lab.md") + page("devices.md"), re.DOTALL)
    assert blocks
    for block in blocks:
        assert read_lab(write(tmp_path / "lab.yml", block)).devices
