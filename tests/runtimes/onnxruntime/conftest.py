import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The program for devices works in the current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
