"""Fixtures for the devices of the test lab."""

import os
import shutil

import pytest

from tests.lab.control import Lab
from tests.support import require


@pytest.fixture
def lab():
    """The running lab. Faults are undone afterwards, and the devices' caches emptied."""
    require("LAB_RUN" in os.environ, "the test lab (scripts/lab)")
    running = Lab()
    yield running
    running.restore()
    for name in running.names:
        shutil.rmtree(running.workdir(name) / "cache", ignore_errors=True)
