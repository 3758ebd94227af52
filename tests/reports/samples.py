"""Results to render: small builders, and one run that has some of everything."""

import math
import random

from markdown_it import MarkdownIt
from mlbench.base.cause import Cause
from mlbench.results.check import CheckResult, OperatorTime, PipelineOperator, Place, SuiteTest
from mlbench.results.device import Facts, Health
from mlbench.results.metric import Change, MetricResult
from mlbench.results.run import Attempt, CaseResult, RunResult, worst
from mlbench.results.sections import Bar, Bars, Diagram, FileLink, Node, Table, Text
from mlbench.tensors.result import Comparison, Element, Pattern, Picture, TensorResult

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TOKEN = "ghs_0123456789abcdefghijABCDEFGHIJ"
HOSTILE = (
    "</details></script><script>window.owned=1</script><img src=x onerror=window.owned=1> "
    "@someone #12 org/repo#3 GH-4 | a `tick` ``` [link](http://evil.test) ![i](http://evil.test/i) "
    f"www.evil.test :tada: **bold** _it_ $x$ &amp; ##[error]x {TOKEN} \x1b[31mred\x00\udc80"
    "\n::error::owned\r  ::stop-commands::x\n# heading\n\\"
)
PIXEL = Facts(kind="adb", model="Pixel 8", abis=["arm64-v8a"], soc="Tensor G3", android="14")


def case(name="infer", status="passed", message="", **fields):
    defaults = {
        "stage": name.split("[")[0],
        "device": "pixel",
        "duration_s": 1.5,
        "again": f"mlbench run -k '{name}'",
        "place": Place(file="mlbench.yml", line=14, column=5),
    }
    return CaseResult(id=name, status=status, message=message, **defaults | fields)


def run(*cases, **fields):
    defaults = {
        "name": "vision",
        "status": worst(each.status for each in cases),
        "started": "2026-03-20T10:00:00Z",
        "duration_s": 74.0,
    }
    return RunResult(cases=list(cases), **defaults | fields)


def metric(verdict=None, ratio=1.0, **fields):
    noise = random.Random(7)
    base = [noise.gauss(20, 0.4) for _ in range(16)]
    change = verdict and Change(
        against="paired",
        verdict=verdict,
        ratio=ratio,
        low=ratio - 0.02,
        high=ratio + 0.02,
        confidence=0.99,
        base_value=20,
        base_samples=base,
        max_regression=0.03,
        runs_needed=80 if verdict == "inconclusive" else None,
    )
    samples = [noise.gauss(20 * ratio, 0.4) for _ in base]
    defaults = {"name": "latency", "unit": "ms", "value": 20 * ratio, "samples": samples}
    return MetricResult(change=change, **defaults | fields)


def picture(side=32):
    cells = [(row, column) for row in range(side) for column in range(side)]
    expected = [math.sin(row / 4) * math.cos(column / 5) for row, column in cells]
    error = [0.4 * (column == side - 1) for _, column in cells]
    return Picture(
        caption="rows by columns",
        rows=side,
        columns=side,
        expected=expected,
        actual=[value + off for value, off in zip(expected, error, strict=True)],
        error=error,
        histogram_edges=[0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1],
        histogram_counts=[700, 200, 80, 12, 0, 0, 32],
    )


def comparison(layers=40, first=17):
    def tensor(index):
        known = {"name": f"conv{index}", "file": f"{index}.npy", "operator": "Conv", "limit": 1e-3}
        known |= {"dtype": "float32", "shape": [1, 32, 32]}
        if index < first:
            return TensorResult(status="passed", max_error=index % 7 * 1e-7, **known)
        drawn = index < first + 20
        return TensorResult(
            status="failed",
            message="32 of 1,024 values differ; worst at [0, 7, 31]: expected 0.4182, got 0.8182",
            max_error=0.4 / (1 + (index - first) % 9),
            bad_elements=32,
            downstream=index > first,
            would_pass="max_err: 0.41",
            pattern=Pattern(name="border", description="only the borders differ"),
            worst=[Element(index=[0, 7, 31], expected=2**62 + 1, actual=0.8182, error=0.4)] * drawn,
            picture=picture() if drawn else None,
            **known,
        )

    return Comparison(
        status="failed",
        message=f"first divergence at conv{first} (Conv), whose inputs match",
        details=["32 of 1,024 values differ; worst at [0, 7, 31]: expected 0.4182, got 0.8182"],
        first_divergence=f"{first}.npy",
        first_divergence_name=f"conv{first}",
        compared=layers,
        tensors=[tensor(index) for index in range(layers)],
    )


def diverged(name="infer[model=resnet]", found=None, **fields):
    found = found or comparison()
    said = {"status": "failed", "message": found.message}
    check = CheckResult(kind="tensors", details=found.details, comparison=found, **said)
    return case(name, checks=[check], **said, **fields)


def unauthorized(name="infer[model=lenet]", **fields):
    cause = Cause(
        code="unauthorized",
        blame="lab",
        message="the phone has not authorized this runner.",
        remedy="Accept the USB debugging prompt on its screen, then check with `mlbench devices`.",
    )
    return case(name, "error", cause.message, cause=cause, **fields)


def flaky(name="retry"):
    attempts = [
        Attempt(device="pixel", status="failed", message="exit code 1", code="exit"),
        Attempt(device="pixel", status="passed"),
    ]
    return case(name, flaky=True, attempts=attempts)


def profiled():
    def operator(number, kind, children, fill, cpu, **more):
        return PipelineOperator(
            id=number, type=kind, children=children, queue_fill=fill, cpu_percent=cpu, **more
        )

    pipeline = [
        operator(0, "BatchOp", [1], 0.04, 6, workers=2),
        operator(1, "ZipOp", [2, 4], None, 0.5),
        operator(2, "MapOp", [3], 0.06, 97, workers=4, bottleneck=True),
        operator(3, "CifarOp", [], 0.98, 12, workers=1),
        operator(4, "GeneratorOp", [], 0.91, 3, workers=1),
    ]
    slowest = [OperatorTime(name=f"Conv2D-op{n}", total_ms=90 / n, count=4) for n in (1, 2, 5)]
    tests = [
        SuiteTest(name="adds", classname="Ops", status="passed", duration_s=0.2),
        SuiteTest(name="pools", classname="Ops", status="skipped", message="no NPU"),
    ]
    fine = {"status": "passed", "message": "as expected"}
    checks = [
        CheckResult(kind="minddata", pipeline=pipeline, pipeline_note="MapOp starves", **fine),
        CheckResult(kind="ascend", slowest_operators=slowest, **fine),
        CheckResult(kind="junit", tests=tests, **fine),
    ]
    return case("profile", device="ascend", checks=checks)


def linted():
    """A plug-in's check, with a section of each kind."""
    sections = [
        Text(title="Trace", text="frame 0\nframe 1"),
        Table(title="Arenas", columns=["arena", "bytes"], rows=[["scratch", 4096], ["io", None]]),
        Bars(title="Power", unit="mW", bars=[Bar(label="npu", value=310, marked=True)]),
        Diagram(title="Flow", nodes=[Node(id=0, label="in"), Node(id=1, label="dsp", inputs=[0])]),
        FileLink(title="Capture", path="power/trace 1.csv"),
    ]
    check = CheckResult(kind="power", status="failed", message="too hungry", sections=sections)
    return case("power", "failed", check.message, checks=[check], dir="cases/power")


def everything():
    def cell(model, phone):
        where = {"device": phone, "matrix": {"model": model, "phone": phone}, "facts": PIXEL}
        name = f"infer[model={model},phone={phone}]"
        if phone == "galaxy":
            return unauthorized(name, **where)
        if (model, phone) == ("resnet", "pixel"):
            health = Health(battery_percent=81, temperature_c=31.5, free_bytes=9 << 30)
            return diverged(name, log_head="loading\n", dir="cases/resnet", health=health, **where)
        return case(name, **where)

    slower = metric("slower", 1.12, status="failed", message="latency is 12.0% slower")
    missed = Cause(code="metric", blame="model", message=slower.message)
    gated = {"metrics": [slower], "cause": missed}
    return run(
        case("convert", device="host", warnings=["all zeros would pass this tolerance"]),
        *(cell(m, p) for m in ("lenet", "resnet", "bert") for p in ("pixel", "kirin", "galaxy")),
        case("speed[model=resnet]", "failed", slower.message, **gated, facts=PIXEL),
        case("speed[model=lenet]", metrics=[metric("faster", 0.93)]),
        case("speed[model=bert]", metrics=[metric("inconclusive", 1.02)]),
        case("speed[model=new]", metrics=[metric(no_baseline="the baseline has no such case")]),
        flaky(),
        case("int4", expected_failure="the driver rounds down"),
        case("npu", "skipped", "no NPU in this lab", device=None, duration_s=0),
        profiled(),
        commit="9f2c41d7be03a6",
    )


def history(runs=12):
    def earlier(day):
        facts = PIXEL if day % 3 else Facts(kind="ssh", model="Kirin 990")
        measured = [metric(ratio=(1 if day % 3 else 1.3) + day % 4 / 100)]
        timed = case("speed[model=resnet]", metrics=measured, facts=facts)
        return run(timed, started=f"2026-03-{day:02}T10:00:00Z")

    return [earlier(day) for day in range(1, runs + 1)]


def hostile(text=HOSTILE):
    """A run in which every field of text holds `text`."""

    def poisoned(value, field=""):
        if field in ("status", "blame", "better", "against", "verdict", "since", "event") or (
            field == "kind" and value in ("text", "table", "bars", "diagram", "file")
        ):
            return value
        if isinstance(value, str):
            return text + value
        if isinstance(value, list):
            listed = field in ("warnings", "details", "tags") and not value
            return [text] if listed else [poisoned(item) for item in value]
        if isinstance(value, dict):
            return {poisoned(key): poisoned(item) for key, item in value.items()}
        if hasattr(value, "model_copy"):
            return value.model_copy(update={name: poisoned(item, name) for name, item in value})
        return value

    return poisoned(everything())


def one_exit_code():
    """Two reasons behind the same exit code, each in words that vary from case to case."""

    def exited(stage, value, log):
        fields = {"matrix": {"n": value}, "log_head": f"start\n{log}\n"}
        return case(f"{stage}[n={value}]", "failed", "exit code 1", **fields)

    ops = [exited("ops", op, f"{op}: libfoo.so not found") for op in ("add", "mul", "pow")]
    return run(*ops, *(exited("train", n, f"out of memory at step {n}00") for n in "12"))
