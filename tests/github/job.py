"""The environment of one workflow job, whose GitHub is the stand-in, and results to publish."""

import json

from mlbench.results.check import Place
from mlbench.results.run import CaseResult, RunResult, worst

from tests.github.runner import outputs_in
from tests.github.standin import REPOSITORY, TOKEN

HEAD, MERGE, BASE = "a" * 40, "b" * 40, "c" * 40


def pull_request(repository=REPOSITORY, base=BASE):
    head = {"sha": HEAD, "ref": "faster", "repo": {"full_name": repository}}
    return {
        "pull_request": {"number": 7, "head": head, "base": {"ref": "main", "sha": base}},
        "repository": {"full_name": REPOSITORY, "default_branch": "main"},
    }


def case(id="infer", status="passed", message="", line=3, **more):
    place = Place(file="mlbench.yml", line=line)
    fields = {"stage": id.partition("[")[0], "device": "pixel", "place": place} | more
    return CaseResult(id=id, status=status, message=message, **fields)


def result(*cases, **more):
    fields = {"name": "vision", "status": worst(case.status for case in cases)} | more
    return RunResult(cases=list(cases), **fields)


class Job:
    def __init__(self, folder, github):
        self.workspace, self.temp = folder / "workspace", folder / "temp"
        self.workspace.mkdir()
        self.temp.mkdir()
        self.set_event(pull_request())
        self.env = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": github.url,
            "GITHUB_SERVER_URL": "https://github.localhost",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": MERGE,
            "GITHUB_RUN_ID": "4711",
            "GITHUB_WORKFLOW": "CI",
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/.github/workflows/ci.yml@refs/pull/7/merge",
            "GITHUB_JOB": "test",
            "GITHUB_WORKSPACE": str(self.workspace),
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
            "GITHUB_TOKEN": TOKEN,
            "RUNNER_TEMP": str(self.temp),
            "no_proxy": "127.0.0.1",
        }

    def set_event(self, payload):
        (self.temp / "event.json").write_text(json.dumps(payload))

    @property
    def outputs(self):
        return outputs_in((self.temp / "output").read_text(encoding="utf-8"))

    @property
    def summary(self):
        return (self.temp / "summary").read_text(encoding="utf-8")
