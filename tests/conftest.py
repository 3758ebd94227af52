import os
import signal
import tempfile

import pytest
from hypothesis import settings

pytest_plugins = ["tests.lab.rig.fixtures", "tests.lab.rig.containers", "tests.lab.rig.devices"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# scripts/test starts us with `&`, and commands would inherit the SIGINT that this ignores.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests marked heavy")
    parser.addoption("--part", default="1/1", metavar="I/N", help="run every N-th test only")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "lab" in item.fixturenames:
            item.add_marker("lab")
    yield  # -m and -k choose first, so that the parts come out even
    index, count = map(int, config.getoption("--part").split("/"))
    wanted = [i for i in items if config.getoption("--heavy") or not i.get_closest_marker("heavy")]
    unit = {i: i.path if i.get_closest_marker("together") else i for i in wanted}
    ours = set(list(dict.fromkeys(unit.values()))[index - 1 :: count])
    kept = [i for i in wanted if unit[i] in ours]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


@pytest.fixture(autouse=True, scope="session")
def own_temporary_folder():
    """Test runs in other process namespaces must not sweep our work folders on the host."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o1777)  # some tests run as another user
        patch.setenv("TMPDIR", folder)
        yield


@pytest.fixture(autouse=True)
def outside_github_actions(monkeypatch):
    """Our own CI is a workflow too, and the product must not take it for the user's."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "ACTIONS_")) or name == "MLBENCH_LAB":
            monkeypatch.delenv(name)
