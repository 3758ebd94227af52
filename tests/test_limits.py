"""Past a limit, the refusal is clear, and comes within a cap on memory and processor time."""

import resource
import sys

import pytest
from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import InputError
from mlbench.base.patterns import find_all
from mlbench.runner.log import CaseLog

from tests.planning import mistakes_of
from tests.running import run
from tests.support import mlbench


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (400 * limits.MIB, 400 * limits.MIB))


def laughs(first, later):
    lines = [f"  a0: {first}", *(f"  a{n}: {later(n)}" for n in range(1, 40))]
    return "version: 1\nvars:\n" + "\n".join(lines) + "\nstages: {a: {run: x}}\n"


TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
MANIFESTS = {
    "size": (lambda: "#" * (limits.YAML_BYTES + 1), "larger than the limit of 8 MiB"),
    "nesting": (lambda: "a: " + "[" * 100_000, "limit of 64 levels"),
    "nested aliases": (
        lambda: laughs("&a0 [[[x]]]", lambda n: f"&a{n} [[[*a{n - 1}]]]"),
        "limit of 64 levels",
    ),
    "values": (lambda: "a: [" + "1," * 2_000_000 + "]", "limit of 500,000"),
    "aliases": (
        lambda: laughs("&a0 x", lambda n: f"&a{n} [{f'*a{n - 1}, ' * 9}]"),
        "limit of 500,000",
    ),
    "growing text": (
        lambda: laughs("x", lambda n: f"${{{{ vars.a{n - 1} }}}}" * 9),
        "limit of 8 MiB",
    ),
    "growing lists": (
        lambda: laughs("[x]", lambda n: "[" + f"'${{{{ vars.a{n - 1} }}}}', " * 9 + "]"),
        "limit of 500,000",
    ),
    "cells": (
        lambda: (
            "version: 1\nstages:\n  a:\n    run: x\n    matrix:\n"
            + "".join(f"      k{n}: {TEN}\n" for n in range(12))
        ),
        "past the limit of 100,000",
    ),
    "list file": (
        lambda: "version: 1\nstages: {a: {run: x, matrix: {m: {list: /dev/zero}}}}",
        "larger than the limit of 8 MiB",
    ),
}


@pytest.mark.parametrize("kind", MANIFESTS)
def test_a_manifest_past_a_limit_is_refused(tmp_path, kind):
    text, said = MANIFESTS[kind]
    (tmp_path / "mlbench.yml").write_text(text())
    done = mlbench("validate", cwd=tmp_path, preexec_fn=capped)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr[:500]


def test_the_cases_of_all_stages_count_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CASES", 15)
    stages = "\n".join(f"{name}: {{run: x, matrix: {{k: {TEN}}}}}" for name in "ab")
    assert "more cases than the limit of 15" in mistakes_of(tmp_path, stages)[0]


def test_a_huge_baseline_is_refused_unread(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(limits.RESULTS_BYTES + 1)
    done = run(tmp_path, "a: {run: 'true'}", "--baseline=big.json", preexec_fn=capped)
    assert (done.returncode, "larger than the limit of 1 GiB" in done.stderr) == (2, True)


def test_huge_files_fail_their_case_without_being_pulled(tmp_path):
    done = run(
        tmp_path,
        f"""
        pull: {{run: "dd if=/dev/null of=big bs=1 seek={limits.PULL_BYTES + 1}", pull: big}}
        json:
          run: dd if=/dev/null of=big bs=1 seek={limits.JSON_BYTES + 1}
          checks: [{{json: {{file: big}}}}]
        """,
        preexec_fn=capped,
    )
    assert done.statuses == {"pull": "failed", "json": "failed"}
    assert "past the limit of 16 GiB" in done.cases["pull"]["message"]
    assert "larger than the limit of 64 MiB" in done.cases["json"]["message"]


def test_a_log_past_its_limit_ends_the_case(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOG_BYTES", 10)
    log = CaseLog(tmp_path)
    log.stdout(b"123456789\n")
    with pytest.raises(CaseFault, match="more than the limit of 10 B"):
        log.stderr(b"x\n")
    log.close()


def test_a_regular_expression_that_runs_away_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "REGEX_SECONDS", 0.05)
    with pytest.raises(InputError, match="ran past the limit"):
        list(find_all(r"(a|aa)+\1$", "a" * 200 + "!"))
