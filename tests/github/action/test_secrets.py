"""Planted secrets are in no byte that a run writes, prints or sends."""

import base64
import json
import os
import re
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from mlbench.github.action import pack

from tests.support import MLBENCH, cases_of, mlbench, write

# Each has a core that no escaping changes, which is what is searched for.
CORES = {name: f"{name}Zq83mKx71LpVw09" for name in ("Named", "Held", "Set", "Stage", "Lab", "Pem")}
VALUES = {name: f"<&'\" /{core}+é" for name, core in CORES.items()}
VALUES["Pem"] = f"-----BEGIN-----\n{CORES['Pem']}\n-----END-----"
MANIFEST = """
    version: 1
    secrets: [PLAIN, PIN]
    vars: {given: none, auth_token: none}
    stages:
      named:
        matrix: {m: ["${{ vars.given }}", "${{ env.STAGE_COPY }}"]}
        run: "false"
      prints:
        device: box
        env: {DB_PASSWORD: "${{ env.STAGE_COPY }}", S: "${{ vars.auth_token }}"}
        retries: 1
        run: |
          for v in "$PLAIN" "$HF_TOKEN" "$S" "$DB_PASSWORD" "$LAB_KEY" "$SSH_KEY"; do
            echo "$v"; echo "$v" >&2; echo "x$v" | base64 -w 64; printf 'user:%s' "$v" | base64
          done
          cat ${{ root }}/quoted
          echo "$PLAIN" > held; echo clean > clean; touch "name-$(echo "$SSH_KEY" | sed -n 2p)"
          printf '{"k": "%s"}' "$(printf %60s)$(echo "$SSH_KEY" | sed -n 2p)" > out.json
        pull: [held, clean, name-*]
        checks:
          - log: {absent: "${{ env.HF_TOKEN }}"}
          - json: {file: out.json, query: k, equals: other}
      sees:
        run: echo "$PLAIN 12.5 ms"
        checks: [{log: {contains: "${{ env.PLAIN }} 12"}}]
        metrics: {ms: {pattern: '\\+é (\\S+) ms'}}
"""


def needles():
    for core in CORES.values():
        yield core[:12].encode()
        yield from (base64.b64encode(core[skip:][:9].encode()) for skip in range(3))


@pytest.fixture
def done(job):
    write(job.workspace / "mlbench.yml", MANIFEST)
    write(job.workspace / "quoted", quote(VALUES["Held"], safe=""))
    device = {"kind": "host", "env": {"LAB_KEY": VALUES["Lab"]}}
    write(job.workspace / "lab.json", json.dumps({"version": 1, "devices": {"box": device}}))
    env = {"PLAIN": "Named", "HF_TOKEN": "Held", "STAGE_COPY": "Stage", "SSH_KEY": "Pem"}
    env = {name: VALUES[value] for name, value in env.items()} | {"PIN": "1234"}
    settings = [f"--set=given={VALUES['Held']}", f"--set=auth_token={VALUES['Set']}"]
    done = mlbench("run", "--lab=lab.json", "--comment", "--statuses=stages", *settings, env=env)
    done.env, done.settings = env, settings
    return done


def test_no_planted_secret_leaves_the_run(job, github, done, capsys):
    cases, out = cases_of(job.workspace), job.workspace / "mlbench-results"
    assert {name: case["status"] for name, case in cases.items()} == {
        "named[m=***]": "failed",
        "named[m=***]#2": "failed",
        "prints": "failed",
        "sees": "passed",
    }, done.stdout
    assert cases["sees"]["metrics"][0]["value"] == 12.5
    assert cases["prints"]["checks"][0]["status"] == "failed"
    assert "PIN is not masked" in done.stdout
    assert "leaves out 2 files with a secret" in done.stdout

    pack.main(out / "results.json")
    artifact = Path(job.outputs["path"])
    assert [path.name for path in (artifact / "cases/prints/files").iterdir()] == ["clean"]
    assert (out / "cases/prints/files/held").read_text() == VALUES["Named"] + "\n"
    assert github.comments
    places = {
        "console": done.stdout + done.stderr + capsys.readouterr().out,
        "GitHub": repr([(each.path, each.query, each.body) for each in github.requests]),
    }
    found = {name: text.encode() for name, text in places.items()}
    for path in [*(p for p in out.rglob("*") if p.parent.name != "files"), *job.temp.rglob("*")]:
        found[path] = bytes(path) + (path.read_bytes() if path.is_file() else b"")
    flat = {name: re.sub(rb"\n|\\n", b"", data) for name, data in found.items()}
    assert [(name, n) for name, data in flat.items() for n in needles() if n in data] == []

    refused = mlbench("run", "--rerun-failed", env=done.env)
    assert (refused.returncode, "--set auth_token is secret" in refused.stderr) == (2, True)
    again = mlbench("run", "--rerun-failed", done.settings[1], env=done.env)
    assert (again.returncode, cases_of(job.workspace).keys()) == (1, cases.keys())


def test_a_killed_run_leaves_no_secret_in_its_journal_nor_unsearched_files_in_the_artifact(job):
    manifest = """
        version: 1
        stages:
          a: {run: 'echo "$HF_TOKEN"; false'}
          b:
            needs: c
            run: cd ${{ root }}; echo "$HF_TOKEN" > mlbench-results/cases/b/f; touch now; sleep 5
          c:
            timeout: 60
            run: cd ${{ root }}; until grep -qF "***" */journal.jsonl; do sleep 0.05; done
    """
    write(job.workspace / "mlbench.yml", manifest)
    env = os.environ | {"HF_TOKEN": CORES["Held"]}
    with subprocess.Popen([*MLBENCH, "run", "-j2"], env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (job.workspace / "now").exists():
            time.sleep(0.05)
        process.kill()
    out = job.workspace / "mlbench-results"
    assert CORES["Held"].encode() not in (out / "journal.jsonl").read_bytes()
    pack.pack(out, job.temp)
    assert [path.name for path in (job.temp / "cases/b").iterdir()] == ["log.txt"]
