"""Time and memory of writing all reports, beside junit-xml writing JUnit alone; and how long
Chromium takes to open the page, beside an empty one.

Run: python benchmarks/reports.py
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mlbench.base.cause import Cause
from mlbench.results.check import CheckResult, Place
from mlbench.results.device import Facts, Health
from mlbench.results.metric import MetricResult
from mlbench.results.run import Attempt, CaseResult, RunResult

SIZES = (100, 1_000, 10_000)
REPEATS = 3


def one_case(number: int) -> CaseResult:
    """On one of 64 phones, with a check, a metric and 1 KB of log. One in ten fails its own way."""
    name, device = f"infer[model=net{number}]", f"phone{number % 64}"
    message = "" if number % 10 else f"first divergence at conv{number}, whose inputs match"
    status = "failed" if message else "passed"
    return CaseResult(
        id=name,
        stage="infer",
        status=status,
        device=device,
        duration_s=1.25,
        message=message,
        dir=f"cases/{number}",
        matrix={"model": f"net{number}"},
        checks=[CheckResult(kind="log", status=status, message=message or "no line holds 'CPU'")],
        cause=Cause(code="tensors", blame="model", message=message) if message else None,
        place=Place(file="mlbench.yml", line=14),
        again=f"mlbench run -k '{name}'",
        exit_code=0,
        metrics=[MetricResult(name="latency", unit="ms", value=20.1, samples=[20, 20.1, 20.4])],
        facts=Facts(kind="adb", model="Pixel 8", abis=["arm64-v8a"], android="14", address=device),
        health=Health(free_bytes=9 << 30, battery_percent=80, temperature_c=31.5),
        attempts=[Attempt(device=device, status=status)],
        log_head=f"case {number}: one of the lines that it logs\n" * 25,
    )


def all_reports(result: RunResult, out: Path) -> None:
    from mlbench.reports.console.summary import print_summary
    from mlbench.reports.write import write_reports

    if warnings := write_reports(result, out):
        sys.exit(warnings[0])
    with (out / "console.txt").open("w") as console, redirect_stdout(console):
        print_summary(result, out)


def junit_xml_alone(result: RunResult, out: Path) -> None:
    from junit_xml import TestCase, TestSuite, to_xml_report_string

    tests = [TestCase(case.id, case.stage, case.duration_s, case.log_head) for case in result.cases]
    for test, case in zip(tests, result.cases, strict=True):
        test.add_failure_info(case.message)
    (out / "junit.xml").write_text(to_xml_report_string([TestSuite(result.name, tests)]))


def measure(writer: str, size: int) -> dict[str, float]:
    result = RunResult(name="scale", status="failed", cases=list(map(one_case, range(size))))
    result.model_dump_json(include={"cases": {0}})  # a run has stored its results by now
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        {"ours": all_reports, "peer": junit_xml_alone}[writer](result, Path(folder))
        seconds = time.process_time() - start
        page = sum(path.stat().st_size for path in Path(folder).glob("*.html"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"s": seconds, "page": page, "peak": peak * (1 if sys.platform == "darwin" else 1024)}


def best(writer: str, size: int) -> dict[str, float]:
    """Each in a new process, so that imports count."""
    command = [sys.executable, __file__, writer, str(size)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(REPEATS)]
    return min(runs, key=lambda run: run["s"])


def many_tensors(size: int) -> RunResult:
    """A real comparison, in which the last half of the layers fail."""
    import numpy as np
    from mlbench import compare
    from mlbench.reports.comparison import as_run

    values = np.random.default_rng(0).normal(size=(size, 4, 4, 4)).astype("f4")
    expected = {f"/encoder/layer.{n}/Add_output_0": each for n, each in enumerate(values)}
    errors = [1e-6 if n < size // 2 else 0.1 for n in range(size)]
    actual = {name: each + off for (name, each), off in zip(expected.items(), errors, strict=True)}
    return as_run(compare(expected, actual), "dumps")


def opening() -> None:
    from mlbench.reports.html.page import html_page
    from playwright.sync_api import sync_playwright

    size = SIZES[-1]
    runs = {
        "no case": RunResult(name="empty", status="skipped"),
        f"{size:,} cases": RunResult(
            name="scale", status="failed", cases=list(map(one_case, range(size)))
        ),
        f"{size:,} tensors": many_tensors(size),
    }
    print("\n| page | size | open and drawn, CPU of the tab | wall time |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, result in runs.items():
            path = Path(folder, "report.html")
            path.write_text(html_page(result), encoding="utf-8")
            cpu, wall = min(open_once(browser, path) for _ in range(REPEATS))
            print(f"| {name} | {path.stat().st_size / 1e6:.1f} MB | {cpu:.2f} s | {wall:.2f} s |")


def open_once(browser: Any, path: Path) -> tuple[float, float]:
    with browser.new_page() as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        wall = time.perf_counter() - start
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "ProcessTime"), wall


def main() -> None:
    print("| cases | all reports, CPU | junit-xml alone | ratio | peak memory | report.html |")
    print("|--:|--:|--:|--:|--:|--:|")
    seconds = []
    for size in SIZES:
        ours, peer = best("ours", size), best("peer", size)
        seconds.append(ours["s"])
        print(
            f"| {size:,} | {ours['s'] * 1000:,.0f} ms | {peer['s'] * 1000:,.0f} ms "
            f"| {ours['s'] / peer['s']:.1f}× | {ours['peak'] / 1e6:.0f} MB "
            f"| {ours['page'] / 1e6:.1f} MB |"
        )
    print(f"\nTen times the cases take {seconds[-1] / seconds[-2]:.1f}× the time.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
    else:
        main()
        opening()
