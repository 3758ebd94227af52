import re
import shlex
from pathlib import Path

import pytest
from mlbench.reports.console.summary import print_summary
from mlbench.results.check import CheckResult

from tests.reports import samples
from tests.reports.samples import case, run


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def lines(result):
        print_summary(result, Path("out"))
        return capsys.readouterr().out.strip().splitlines()

    return lines


def test_it_ends_with_the_table_each_cause_its_command_and_the_time(printed):
    red = samples.diverged(dir="cases/resnet", log_head="x")
    assert printed(run(case("convert", device="host"), red, samples.unauthorized())) == [
        "Stage                Device  Result      Time",
        "convert              host    passed     1.5 s",
        "infer[model=resnet]  pixel   failed     1.5 s",
        "infer[model=lenet]   pixel   lab error  1.5 s",
        "",
        "FAILED infer[model=resnet] on pixel: first divergence at conv17 (Conv), "
        "whose inputs match",
        "  32 of 1,024 values differ; worst at [0, 7, 31]: expected 0.4182, got 0.8182",
        "  log: out/cases/resnet/log.txt",
        "  again: mlbench run -k 'infer[model=resnet]'",
        "",
        "ERROR infer[model=lenet] on pixel: the phone has not authorized this runner.",
        "  Accept the USB debugging prompt on its screen, then check with `mlbench devices`.",
        "  again: mlbench run -k 'infer[model=lenet]'",
        "",
        "Failed: 1 of 3 cases (1 lab error, 1 passed) in 1 min 14 s",
    ]


def test_each_case_of_a_shared_cause_gets_its_command(printed):
    text = "\n".join(printed(run(*(samples.unauthorized(f"infer[n={n}]") for n in range(50)))))
    assert (text.count("has not authorized"), text.count("again:")) == (1, 50)


def test_ten_thousand_cases_on_64_devices_fit_a_few_screens(printed):
    def one(n):
        status, message = ("passed", "") if n % 10 else ("failed", f"layer {n} differs")
        return case(f"infer[n={n}]", status, message, device=f"phone{n % 64}")

    lines = printed(run(*map(one, range(10_000))))
    assert re.split(r"  +", lines[1])[:3] == ["infer", "64 devices", "1,000 failed, 9,000 passed"]
    assert "… and 975 more causes, in report.html" in lines
    assert len(lines) < 100


def test_kept_folders_updates_changes_and_warnings_are_told(printed):
    update = CheckResult(kind="tensors", status="passed", message="wrote 1", details=["new a.npy"])
    kept = case(shell="adb shell", checks=[update], metrics=[samples.metric("slower", 1.02)])
    assert {
        "  shell: adb shell",
        "UPDATED infer: wrote 1",
        "  new a.npy",
        "infer on pixel: latency 20.4 ms, +2.0% from 20 ms (+0.0% to +4.0% at 99%): "
        "slower, within its gate",
        "WARNING clocks are not pinned",
    } <= set(printed(run(kept, warnings=["clocks are not pinned"])))


@pytest.mark.parametrize("text", [samples.HOSTILE, "::error::x", "\u3000 :::x::", "#\x1b[m#[x]"])
def test_no_line_is_a_workflow_command_or_holds_a_terminal_code(printed, text):
    for line in printed(samples.hostile(text)):
        assert not line.lstrip().startswith("::")
        assert not re.search(r"##\[|[\x00-\x1f]", line)


def test_a_command_that_had_to_be_defused_still_means_the_same(printed):
    [line] = [line for line in printed(run(case("a[x=##[b]]", "failed"))) if "again" in line]
    assert shlex.split(line)[-1] == "a[x=##[b]]"


@pytest.mark.parametrize("folder", ["/etc", "cases/../../x", "javascript:alert(1)", "//host/x"])
def test_a_folder_outside_the_output_is_never_offered(printed, folder):
    assert "log:" not in "".join(printed(run(case("a", "failed", dir=folder, log_head="x"))))
