import json

import pytest
from mlbench.base.output import Output
from mlbench.checks.check import CheckContext
from mlbench.runtimes.android.check import InstrumentationCheck
from mlbench.runtimes.android.status_stream import read_stream

from tests.runtimes.android.streams import CRASHED, ENDED, ran, status
from tests.support import shared_data


def judged(folder, text, exit_code=0, **keys):
    (folder / "log").write_bytes(text.encode())
    log = Output(folder / "log")
    context = CheckContext(folder, folder, [], log, log, log, exit_code)
    return InstrumentationCheck(**keys).run(context)


VERDICTS = {
    "passed": ("passed", "passed"),
    "failed": ("failed", "failed; first"),
    "nothing ran": ("failed", "no test ran"),
    "crashed": ("failed", "the app crashed"),
    "not started": ("failed", "did not start"),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r\r\n"])
def test_recorded_streams_give_their_results(tmp_path, newline):
    folder = shared_data("runtimes/instrument")
    expected = json.loads((folder / "expected.json").read_text())
    assert {*expected} == {path.name for path in folder.glob("*.txt")}
    for name, right in expected.items():
        result = judged(tmp_path, (folder / name).read_text("utf-8").replace("\n", newline))
        status, words = VERDICTS[right["verdict"]]
        assert (result.status, words in result.message) == (status, True), name
        stream = read_stream(Output(tmp_path / "log").lines())
        assert {f"{t.classname}#{t.name}": t.outcome for t in stream.tests} == right["tests"]
        assert (stream.announced, stream.code) == (right["announced"], right["code"])
        assert (stream.crash or stream.refusal or None) == right["message"]
        assert len(result.tests) == len(right["tests"])


ABORTED = "INSTRUMENTATION_ABORTED: System has crashed.\n"
BOOM = "java.lang.AssertionError: top1=7\n\tat com.acme.NetTest.b(NetTest.java:9)"


@pytest.mark.parametrize(
    ("text", "outcome", "words"),
    [
        (ran("a", of=2) + ran("b", -3, of=2) + ENDED, "passed", "1 test passed, 1 skipped"),
        (ran("a", None) + status(2, ms=3) + ran("a")[len(ran("a", None)) :] + ENDED, "passed", ""),
        (ran("a") + ran("b", -2, stack=BOOM) + ENDED, "failed", "#b: java.lang.AssertionError"),
        (ran("a", -1) + ran("a") + ENDED, "failed", "1 of 2 tests failed"),
        (ran("a", -4) + ENDED, "failed", "no test ran, 1 skipped"),
        (ENDED, "failed", "no test ran"),
        ("", "failed", "breaks off before any test"),
        (ran("a"), "failed", "breaks off after com.acme.NetTest#a"),
        (ran("a", of=3) + ENDED, "failed", "2 of 3 tests never ran"),
        (ran("a", None, of=3) + CRASHED, "failed", "during com.acme.NetTest#a (2 tests never"),
        (ran("a") + CRASHED, "failed", "crashed after com.acme.NetTest#a"),
        (ran("a", None) + ran("b") + ENDED, "failed", "#a: unfinished"),
        (ran("a") + status(-2, stack=BOOM) + ENDED, "failed", "outside any test"),
        (ran("a") + "INSTRUMENTATION_CODE: 0\n" + ran("b") + ENDED, "failed", "cancelled"),
        (ran("a") + ENDED.replace("OK (1 test)", "FAILURES!!!"), "failed", "summary"),
        (ran("a") + ENDED + ran("b"), "failed", "breaks off"),
        (ran("a", None) + ABORTED, "error", "Android went down during"),
        (ran("a", -2) + ABORTED, "failed", "1 of 1 test failed"),
    ],
)
def test_only_a_whole_run_of_passing_tests_passes(tmp_path, text, outcome, words):
    result = judged(tmp_path, text)
    assert (result.status, words in result.message) == (outcome, True), result.message


def test_each_test_has_its_own_result_with_its_stack(tmp_path):
    tests = judged(tmp_path, ran("a") + ran("b", -2, stack=BOOM) + ran("c", -3) + ENDED).tests
    assert [each.status for each in tests] == ["passed", "failed", "skipped"]
    assert tests[1].message == "java.lang.AssertionError: top1=7"
    assert tests[1].details.endswith("(NetTest.java:9)")


def test_too_few_tests_fail(tmp_path):
    assert "min_tests is 2" in judged(tmp_path, ran("a") + ENDED, min_tests=2).message
