import json
import os
import signal
import subprocess
import sys

import pytest

from tests.lab.control import wait_until
from tests.running import run, start, write_manifest
from tests.support import MLBENCH, cases_of, mlbench, require

STAGES = """
done: {run: "true"}
running: {needs: done, run: "echo so far; echo $$ > ${{ root }}/pid; exec sleep 300"}
waiting: {needs: running, run: "true"}
"""


def started(folder):
    process = start(folder, STAGES)
    pid = folder / "pid"
    wait_until(lambda: pid.exists() and pid.read_text().endswith("\n"), "the case runs")
    return process, int(pid.read_text())


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_commands_and_writes_all_reports(tmp_path, number):
    process, pid = started(tmp_path)
    log = tmp_path / "mlbench-results/cases/running/log.txt"
    wait_until(log.read_text, "its output is on disk")
    process.send_signal(number)
    process.communicate(timeout=60)
    cases = cases_of(tmp_path)
    assert process.returncode == 3
    assert [case["status"] for case in cases.values()] == ["passed", "error", "error"]
    assert (cases["running"]["cause"]["code"], cases["running"]["device"]) == ("cancelled", "host")
    assert cases["running"]["log_head"] == "so far\n"
    assert {"junit.xml", "report.html", "summary.md"} < set(
        os.listdir(tmp_path / "mlbench-results")
    )
    assert not is_alive(pid)


def test_after_kill_9_the_finished_cases_are_reported_and_the_next_run_tidies_up(tmp_path):
    run(tmp_path, "earlier: {run: 'true'}")
    process, pid = started(tmp_path)
    journal = tmp_path / "mlbench-results/journal.jsonl"
    wait_until(lambda: b'"passed"' in journal.read_bytes(), "the first case is on disk")
    process.kill()
    process.communicate()
    assert not (tmp_path / "mlbench-results/junit.xml").exists()  # the earlier green one is gone
    assert mlbench("report", cwd=tmp_path).returncode == 0
    assert [case["status"] for case in cases_of(tmp_path).values()] == ["passed", "error", "error"]
    run(tmp_path, "next: {run: 'true'}")
    wait_until(lambda: not is_alive(pid), "the leftover process has ended")


def test_two_runs_cannot_share_an_output_folder(tmp_path):
    process, _ = started(tmp_path)
    done = mlbench("run", cwd=tmp_path)
    process.terminate()
    process.communicate()
    assert (done.returncode, "another mlbench is writing" in done.stderr) == (2, True)


def test_a_second_run_replaces_only_its_own_files(tmp_path):
    run(tmp_path, "old: {run: 'touch f', pull: f}")
    out = tmp_path / "mlbench-results"
    for mine in (out / "notes.txt", out / "cases/mine/a.txt"):
        mine.parent.mkdir(exist_ok=True)
        mine.write_text("mine")
    run(tmp_path, "new: {run: 'true'}")
    assert sorted(os.listdir(out / "cases")) == ["mine", "new"]
    assert "is in the way" in run(tmp_path, "mine: {run: 'true'}").stderr
    assert (out / "notes.txt").read_text() == (out / "cases/mine/a.txt").read_text() == "mine"


def test_a_full_disk_on_the_host_loses_no_finished_result(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    works = sys.platform == "linux" and not subprocess.run([*private, "true"]).returncode
    require(works, "a mount namespace")
    write_manifest(
        tmp_path,
        """
        good: {run: echo fine, matrix: {n: [1, 2, 3]}}
        flood: {needs: good, run: head -c 20000000 /dev/zero}
        """,
    )
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=4m none small; "$@"; echo "exit $?"; cp -r small kept'
    command = [*private, "sh", "-c", script, "sh", *MLBENCH, "run", "--out", "small"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    cases = json.loads((tmp_path / "kept/results.json").read_text())["cases"]
    assert done.stdout.endswith("exit 3\n"), done.stdout + done.stderr
    assert [case["status"] for case in cases] == ["passed"] * 3 + ["error"]
    assert cases[-1]["cause"]["code"] == "host-disk-full"
    assert (tmp_path / "kept/junit.xml").read_text().count("<testcase") == 4
