import contextlib
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlbench.reports.console.progress import progress_for

from tests.reports import samples
from tests.reports.samples import case
from tests.support import PROJECT

A_RUN = """
import pathlib, sys, time
from mlbench.reports.console.summary import print_summary
from mlbench.reports.console.progress import progress_for
from mlbench.reports.write import write_reports
from tests.reports import samples

result = samples.everything()
with progress_for(len(result.cases)) as progress:
    for number in range(int(sys.argv[2])):
        progress.activity(f"phone{number}", "running [bold]模型[/bold] \\x1b[2J")
    progress.notice("phone0", "waiting for it to cool")
    for case in result.cases:
        progress.finished(case)
print_summary(result, pathlib.Path(sys.argv[1]))
write_reports(result, pathlib.Path(sys.argv[1]))
sys.exit(40 + ("rich" in sys.modules))
"""
WITHOUT_RICH, WITH_RICH = 40, 41
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def start(out, stdout, stations=2, **environment):
    inherited = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    return subprocess.Popen(
        [sys.executable, "-c", A_RUN, out, str(stations)],
        cwd=PROJECT,
        env=inherited | {"TERM": "xterm", "COLUMNS": "100", "LINES": "24"} | environment,
        stdout=stdout,
    )


def on_a_terminal(out, exit_code=WITH_RICH, **options):
    ours, theirs = pty.openpty()
    process = start(out, theirs, **options)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # how Linux says that the other end is closed
        while block := os.read(ours, 65536):
            shown += block
    os.close(ours)
    assert process.wait() == exit_code
    return shown.decode()


def test_a_pipe_gets_one_plain_line_for_each_case_and_each_new_notice(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    with progress_for(10) as progress:
        progress.activity("pixel", "pushing")
        progress.notice("::pixel", "too hot ##[error]")
        progress.notice("::pixel", "too hot ##[error]")
        progress.finished(case())
        progress.finished(case("bad", "failed", "one\n::error::two"))
    assert capsys.readouterr().out.splitlines() == [
        ": :pixel: too hot ## [error]",
        "[ 1/10] passed infer on pixel (1.5 s)",
        "[ 2/10] failed bad on pixel (1.5 s): one\\n::error::two",
    ]


def test_lines_from_many_threads_are_whole_and_in_order(capsys):
    with progress_for(200) as progress, ThreadPoolExecutor(16) as pool:
        list(pool.map(progress.finished, [samples.flaky()] * 200))
    numbers = [int(line[1:4]) for line in capsys.readouterr().out.splitlines()]
    assert numbers == list(range(1, 201))


def test_a_terminal_shows_each_device_at_work_in_colour(tmp_path):
    shown = on_a_terminal(tmp_path)
    assert "phone1  running [bold]模型[/bold]" in shown
    assert "phone0: waiting for it to cool" in shown
    assert "\x1b[1;31mFAILED" in shown
    assert "\x1b[2J" not in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l"), "the cursor is left hidden"


def test_a_workflow_gets_plain_lines_even_on_a_terminal(tmp_path):
    shown = on_a_terminal(tmp_path, WITHOUT_RICH, GITHUB_ACTIONS="true")
    assert "[ 1/18] passed convert on host" in shown
    assert "\x1b" not in shown


def test_a_small_terminal_with_no_color_gets_what_fits(tmp_path):
    shown = on_a_terminal(tmp_path, stations=64, COLUMNS="44", NO_COLOR="1")
    assert not COLOUR.search(shown)
    assert "and 44 more at work" in shown
    table = shown[shown.index("Stage") :].split("\r\n\r\n")[0].splitlines()
    assert len(table) == 19
    assert max(map(len, table)) <= 44


@pytest.mark.parametrize("buffering", ["", "1"], ids=["buffered", "unbuffered"])
def test_a_closed_pipe_loses_neither_the_reports_nor_the_exit_code(tmp_path, buffering):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(tmp_path, writing, PYTHONUNBUFFERED=buffering)
    os.close(writing)
    assert process.wait() == WITHOUT_RICH
    assert (tmp_path / "junit.xml").is_file()
