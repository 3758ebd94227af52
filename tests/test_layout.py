"""What import-linter cannot hold of the layout."""

import re
from collections import Counter

import pytest
from mlbench.base.extensions.runtime import Runtime, resolve
from mlbench.runtimes.table import RUNTIMES

from tests.support import PROJECT

SOURCE = PROJECT / "agent/mlbench"
NAMES = re.compile("megengine|mindspore|minddata|ascend(?!ing)", re.IGNORECASE)
# A released option is defined as MindSpore Lite's mean bias, and its help must say so.
KEPT = "MindSpore Lite's mean bias"


def test_the_core_names_no_runtime():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".sh", ".js", ".html")]
    assert [
        f"{path.relative_to(SOURCE)}: {line.strip()}"
        for path in files
        if not path.is_relative_to(SOURCE / "runtimes")
        for line in path.read_text("utf-8").splitlines()
        if NAMES.search(line.replace(KEPT, ""))
    ] == []


def test_no_folder_is_a_heap_of_modules():
    sizes = Counter(path.parent for path in SOURCE.rglob("*.py") if path.stem != "__init__")
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}


def paths_in(value):
    if isinstance(value, str):
        return [value] if value.startswith("mlbench.") else []
    items = value.values() if isinstance(value, dict) else value or ()
    return [path for item in items for path in paths_in(item)]


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_row_names_only_what_loads_from_one_folder(name):
    paths = paths_in(RUNTIMES[name])
    assert all(map(resolve, paths))
    assert len({re.match(r"mlbench\.runtimes\.(\w+)", path)[1] for path in paths}) == 1


@pytest.mark.parametrize("field", Runtime._fields)
def test_each_field_of_a_row_is_documented(field):
    assert f"`{field}`" in (PROJECT / "docs/plug-ins.md").read_text("utf-8")
