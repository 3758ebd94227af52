"""What must hold whatever the faults. Each function yields a line for each breach."""

import json
import os
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from tests.campaign.workload import BROKEN, CAUSES, LOG_LINES, UNFETCHED

REPORTS = ("results.json", "junit.xml", "report.html", "summary.md")
EXIT_CODES = {"passed": 0, "failed": 1, "error": 3}


def all_is_reported(out, planned):
    if absent := [name for name in REPORTS if not (out / name).exists()]:
        yield f"missing: {', '.join(absent)}"
        return
    ids = [case["id"] for case in json.loads((out / "results.json").read_text())["cases"]]
    if sorted(ids) != sorted(planned):
        yield f"missing: results.json has {ids}, and the plan {planned}"
    if len(ElementTree.parse(out / "junit.xml").findall(".//testcase")) != len(planned):
        yield "missing: junit.xml has another number of cases than the plan"


def no_false_pass(results, exit_code, workload, out, ledgers):
    """`exit_code` is None for a run that was killed."""
    cases = {case["id"]: case for case in results["cases"]}
    for name, kind in workload.kinds.items():
        case = cases[name]
        if case["status"] == "skipped" or (case["status"] == "passed" and kind in BROKEN):
            yield f"false pass: {name} is {case['status']}"
        elif case["status"] == "passed":
            runs = 2 if kind == "repeated" else 1
            folder = out / case["dir"]
            if ledgers[case["device"]].count(name) < runs:
                yield f"false pass: {name} never ran to its end on {case['device']}"
            if _content(folder / "files/out") != workload.output_of(name):
                yield f"false pass: {name} has a pulled file that is not what it should write"
            log = _content(folder / "log.txt").split(b"\n")
            if [int(line) for line in log if line.isdigit()] != [*range(1, LOG_LINES + 1)] * runs:
                yield f"false pass: {name} has a log with a gap"
    if UNFETCHED in cases and (cases[UNFETCHED]["status"], cases[UNFETCHED]["attempts"]) != (
        "error",
        [],
    ):
        yield f"false pass: a case without its download is {cases[UNFETCHED]['status']}"
    if cases["follows"]["status"] == "passed" != cases[workload.first_sound]["status"]:
        yield "false pass: a case passed, although what it needs did not"
    statuses = {case["status"] for case in cases.values()}
    worst = next(status for status in ("failed", "error", "passed") if status in statuses)
    if results["status"] != worst or exit_code not in (None, EXIT_CODES[worst]):
        yield f"false pass: a {worst} case, yet the run is {results['status']}, exit {exit_code}"


def _content(file):
    return file.read_bytes() if file.exists() else b""


def no_lab_fault_as_failure(results, workload):
    """A broken case may fail only for its own flaw, and no attempt of a sound case may fail."""
    for case in results["cases"]:
        own_flaw = CAUSES.get(workload.kinds.get(case["id"]))
        verdicts = [*case["attempts"], case | {"code": (case["cause"] or {}).get("code")}]
        for each in verdicts:
            if each["status"] == "failed" and each["code"] != own_flaw:
                yield f"lab fault as failed: {case['id']}: {each['message']}"


def no_breakdown(results, console):
    if "Traceback" in console or "broke down" in console + json.dumps(results):
        yield "breakdown: mlbench met an exception that it does not know"


def every_case_has_its_verdict(results):
    """With the other promises, this makes a manifest of sound cases green."""
    for case in results["cases"]:
        if case["status"] not in ("passed", "failed") and case["id"] != UNFETCHED:
            yield f"no recovery: {case['id']} is {case['status']}: {case['message']}"


def nothing_is_left(lab, devices, host_files):
    for name in devices:
        files = [path for path in lab.workdir(name).glob("*") if path.name != "cache"]
        for place in ("tmp", "data/local/tmp"):
            files += (lab.root(name) / place).glob(".mlbench-*")
        yield from (f"left over: {each} on {name}" for each in [*lab.processes(name), *files])
    tickets = Path(os.environ["MLBENCH_LEASE_DIR"]).glob("*/*")
    yield from (f"left over: the lease {path.name}" for path in tickets if path.name != ".keep")
    yield from (f"left over: {path} on the host" for path in host_files.glob("mlbench-*/*"))
    yield from (f"left over: {words} on the host" for words in _commands_under(host_files))


def _commands_under(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "cwd").startswith(str(folder)):
                yield (process / "cmdline").read_text().replace("\0", " ")
