import pytest

from tests.github.job import Job
from tests.github.standin import GitHub


@pytest.fixture
def github():
    """The stand-in. A request that breaks one of GitHub's rules fails the test."""
    server = GitHub()
    yield server
    server.close()
    assert server.violations == []


@pytest.fixture
def job(tmp_path, github, monkeypatch):
    """Makes this process, and those it starts, a step of a pull request's job."""
    job = Job(tmp_path, github)
    for name in ("GH_TOKEN", "MLBENCH_GITHUB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name, value in job.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(job.workspace)
    return job
