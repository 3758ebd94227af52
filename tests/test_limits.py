"""Past a limit, the refusal is clear, and comes within a cap on memory and processor time."""

import itertools
import resource
import sys

import numpy as np
import pytest
from mlbench import compare
from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import InputError, MlbenchError
from mlbench.base.output import Output
from mlbench.base.search.patterns import find_all
from mlbench.devices.posix.shell import bounded
from mlbench.metrics.extract import sample
from mlbench.metrics.log import Log
from mlbench.metrics.spec import MetricSpec
from mlbench.runner.attempt.log import CaseLog
from mlbench.runtimes.mindspore.limits import PIPELINE_OPERATORS
from mlbench.runtimes.mindspore.profiles.minddata import Pipeline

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
    "growing depth": (
        lambda: laughs("x", lambda n: "{a: " * 50 + f"'${{{{ vars.a{n - 1} }}}}'" + "}" * 50),
        "limit of 64 levels",
    ),
    "a long text many times": (
        lambda: (
            f"version: 1\nvars:\n  a: {'x' * limits.MIB}\n"
            + "  b: ["
            + "'${{ vars.a }}', " * 1000
            + "]\n"
            + "stages: {a: {run: 'x ${{ vars.b }}'}}"
        ),
        "limit of 8 MiB",
    ),
    "pairs": (
        lambda: "version: 1\nstages: {a: {run: x, paired: {max_pairs: 1001}}}",
        "must be at most 1000",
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


def test_a_list_file_with_too_many_lines_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CASES", 2)
    (tmp_path / "list").write_text("a\nb\nc\n")
    stage = "a: {run: x, matrix: {m: {list: list}}}"
    assert "more lines than the limit of 2" in mistakes_of(tmp_path, stage)[0]


def test_a_listing_past_its_limit_is_not_kept(monkeypatch):
    monkeypatch.setattr(limits, "DEVICE_REPLY_BYTES", 10)
    add = bounded(bytearray())
    add(b"0123456789")
    with pytest.raises(MlbenchError, match="larger than the limit of 10 B"):
        add(b"\n")


def npy_with_axes(count):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": (1,) * count}).encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + bytes(4)


TENSORS = {
    "axes.npy": (lambda: npy_with_axes(limits.TENSOR_AXES + 1), "limit of 32"),
    "header.safetensors": (
        lambda: (size := limits.TENSOR_HEADER_BYTES + 1).to_bytes(8, "little") + b"{" * size,
        "limit of 8 MiB",
    ),
    "fields.pb": (  # float_data, one field for each value
        lambda: b"\x08\x01\x10\x01" + b"\x25\0\0\0\0" * limits.TENSOR_PROTO_FIELDS,
        "limit of 100,000",
    ),
}


@pytest.mark.parametrize("name", TENSORS)
def test_a_tensor_past_a_limit_is_refused(tmp_path, name):
    content, said = TENSORS[name]
    (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=said):
        compare(tmp_path / name, tmp_path / name)


def test_a_long_list_of_members_and_a_large_k_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"10,?000"):
        compare({"a": [1.0]}, {"a": [1.0]}, top_k=limits.TOP_K + 1)
    np.savez(tmp_path / "a.npz", *np.zeros((200, 1)))
    monkeypatch.setattr(limits, "TENSOR_HEADER_BYTES", 8 * limits.KIB)
    with pytest.raises(InputError, match="limit of 8 KiB"):
        compare(tmp_path / "a.npz", tmp_path / "a.npz")


def test_a_metric_past_a_limit_fails_its_case(tmp_path):
    done = run(
        tmp_path,
        f"""
        results:
          run: seq -f 'net%g  min = 1.00  max = 3.00  avg = 2.00' {limits.METRIC_RESULTS + 1}
          metrics: {{m: {{runtime: ncnn}}}}
        """,
        preexec_fn=capped,
    )
    assert done.statuses == {"results": "failed"}
    assert "limit of 10,000 results" in done.cases["results"]["message"]


def test_too_many_matches_are_not_kept(monkeypatch):
    monkeypatch.setattr(limits, "METRIC_MATCHES", 100)
    with pytest.raises(CaseFault, match="limit of 100 values"):
        sample.picked("m", MetricSpec(query="@", pick="mean"), itertools.repeat(1.0))


def test_a_pipeline_with_too_many_operators_is_refused():
    operators = [{"op_id": 0, "op_type": "Map", "metrics": None}] * (PIPELINE_OPERATORS + 1)
    with pytest.raises(ValueError, match="at most 10000 items"):
        Pipeline.model_validate({"sampling_interval": 1, "op_info": operators})


def test_a_result_in_json_that_outgrows_its_limit_is_not_passed_over(tmp_path):
    lines = '"note": "some text",\n' * (2 * limits.LOG_LINE_BYTES // 20)
    (tmp_path / "log").write_text(f'{{"avg_ts": 1,\n{lines}"end": 0}}\n')
    with pytest.raises(CaseFault, match="is cut off"):
        list(Log(Output(tmp_path / "log")).objects("avg_ts"))
