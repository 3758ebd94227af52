import shutil
import subprocess

import pytest
from mlbench.monitors.crash import symbols
from mlbench.monitors.crash.running_test import running_test
from mlbench.monitors.crash.symbols import symbolize

from tests.monitors.crash.native import built, frame_of, report_of
from tests.runner.in_process import run_here
from tests.support import require, write

TOP = "convolve at net.c:2"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """The unstripped build, the stripped copy that a device gets, and another build."""
    require(shutil.which("aarch64-linux-gnu-gcc"), "a compiler for Arm")
    folder = tmp_path_factory.mktemp("native")
    ours, stripped = built(folder / "obj/libnet.so"), folder / "libnet.so"
    subprocess.run(["aarch64-linux-gnu-strip", ours, "-o", stripped], check=True)
    return ours, stripped, built(folder / "old/libnet.so", seed=2)


@pytest.mark.parametrize("with_build_id", [True, False])
def test_frames_are_named_from_the_same_build_and_never_from_another(libraries, with_build_id):
    ours, stripped, other = libraries
    lines = [frame_of(ours, "/data/local/tmp/libnet.so", with_build_id)]
    assert symbolize(lines, {"libnet.so": stripped}, [other, ours]).top == TOP
    assert symbolize(lines, {"libnet.so": ours}, []).top == TOP
    assert "net.c" not in symbolize(lines, {"libnet.so": stripped}, [other]).top


def test_a_frame_that_could_be_of_several_files_stays_as_it_is(libraries):
    ours, _, other = libraries
    for path, files in (("/data/app/libnet.so", [ours, other]), ("/vendor/lib/libnet.so", [ours])):
        lines = [frame_of(ours, path, with_build_id=False)]
        assert symbolize(lines, {}, files).lines == lines


def test_without_a_tool_the_frames_stay_with_a_hint(libraries, monkeypatch):
    monkeypatch.setattr(symbols, "_tool", lambda: None)
    line = frame_of(libraries[0], "./libnet.so")
    first, hint = symbolize([line], {}, libraries[:1]).lines
    assert (first, "install llvm" in hint) == (line, True)


@pytest.mark.parametrize(
    ("log", "test"),
    [
        (
            "[ RUN      ] A.b\n[       OK ] A.b (0 ms)\n\x1b[0;32m[ RUN      ] \x1b[mA/B.c/1\n",
            "A/B.c/1",
        ),
        ("[ RUN      ] A.b\n[  FAILED  ] A.b (0 ms)\n", ""),
        ("t.py::test_a PASSED [ 50%]\nt.py::test_b[1] Fatal Python error", "t.py::test_b[1]"),
        ("t.py::test_a PASSED [100%]\n", ""),
        ("test net::a ... ok\ntest net::b ... ", "net::b"),
        ("loading the model\n", ""),
    ],
)
def test_only_a_test_that_had_not_ended_is_named(log, test):
    assert running_test(log) == test


CRASHING = """#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
static void report(int number) { void *p[9]; backtrace_symbols_fd(p + 1, backtrace(p, 9) - 1, 2); }
static void load(void) { abort(); }
int main(void) { signal(SIGABRT, report); fputs("[ RUN      ] Net.Loads\\n", stderr); load(); }
"""


def test_a_real_crash_on_the_host_names_its_signal_test_and_line(tmp_path):
    write(tmp_path / "obj/main.c", CRASHING)
    subprocess.run(
        "gcc -g main.c -o runner && strip runner -o ../runner",
        shell=True,
        cwd=tmp_path / "obj",
        check=True,
    )
    case = run_here(tmp_path, "a: {push: runner, symbols: obj, run: ./runner}")["a"]
    assert case.message == (
        "the command was killed by SIGABRT (exit code 134) during Net.Loads, in load at main.c:6."
    )
    assert "        in main at main.c:7" in case.cause.details


@pytest.mark.parametrize("readable", [False, True], ids=["logcat", "tombstone"])
def test_a_crash_on_a_phone_keeps_the_systems_report(lab, tmp_path, libraries, readable):
    ours, stripped, _ = libraries
    lab.put("phone1", "/stand-ins/logcat", report_of(ours, "./runner", "/data/x/libnet.so"))
    for number, pid in enumerate([71] * readable + [5]):
        text = f"pid: {pid}, tid: 72, name: worker  >>> ./runner <<<\nthreads of {pid}\n"
        lab.put("phone1", f"/data/tombstones/tombstone_0{number}", text)
    stage = f"""
        a:
          device: phone1
          push: {stripped}
          symbols: {ours.parent}
          run: ': ./runner; echo "[ RUN      ] Net.Runs"; kill -SEGV $$'
          checks: [{{junit: absent.xml}}]
    """
    case = run_here(tmp_path, stage, lab=lab.write_file(tmp_path / "lab.yml", "phone1"))["a"]
    assert {"the test that was running: Net.Runs", f"        in {TOP}"} <= {*case.cause.details}
    [link] = [section for section in case.sections if section.kind == "file"]
    kept = (tmp_path / "mlbench-results" / case.dir / link.path).read_text()
    assert ("threads of 71" if readable else "x0  0000") in kept
