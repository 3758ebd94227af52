import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.lab.fixtures", "tests.lab.containers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests marked heavy")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--heavy"):
        config.hook.pytest_deselected(items=[item for item in items if "heavy" in item.keywords])
        items[:] = [item for item in items if "heavy" not in item.keywords]


@pytest.fixture(autouse=True)
def outside_github_actions(monkeypatch):
    """Our own CI is a workflow too, and the product must not take it for the user's."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "ACTIONS_")) or name == "MLBENCH_LAB":
            monkeypatch.delenv(name)
