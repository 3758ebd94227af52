"""Runs as a reader meets them: a model zoo, a mix of failures, a slowdown and a replay."""

from functools import cache

import numpy as np
from mlbench import compare
from mlbench.base.cause import Cause
from mlbench.metrics.history.findings import findings_of
from mlbench.metrics.history.runs import History
from mlbench.reports.comparison import as_run
from mlbench.results.check import CheckResult
from mlbench.results.device import Facts
from mlbench.results.metric import OperatorChange, Step
from mlbench.results.run import Attempt, Quarantine
from mlbench.results.sections import FileLink, Text
from mlbench.tensors.replay.result import Culprit, OutputError, Replay, ReplayedOperator

from tests import earlier_runs
from tests.reports import samples
from tests.reports.samples import case, metric, run

MODELS = [f"{name}-{size}" for name in ["ssd", "vit", "bert", "yolo", "unet"] for size in "abcd"]
PHONES = {"rack-c": "Pixel 6", "rack-a": "Pixel 8", "rack-b": "Galaxy S23"}
PRECISIONS = ("fp32", "fp16", "int8")
_SAID = {"status", "message", "details"}
REASONS = {
    "lenet": "unsupported operator GridSample",
    "resnet": "weights are cut",
    "bert": "no shape",
}


def layers(count=8, shape=(1, 4, 8, 8)):
    noise = np.random.default_rng(0)
    return {f"conv{n}": noise.normal(size=shape).astype("f4") for n in range(1, count + 1)}


def noisy(tensors, size, start=1):
    noise = np.random.default_rng(1)
    return {
        name: values + noise.normal(0, size if n >= start else 1e-6, values.shape).astype("f4")
        for n, (name, values) in enumerate(tensors.items(), 1)
    }


def compared(expected, actual, **criteria):
    return as_run(compare(expected, actual, **criteria), "dumps")


def cell(model, precision, phone, status="passed", message="", **fields):
    matrix = {"model": model, "precision": precision, "phone": phone}
    name = f"infer[{','.join(f'{key}={value}' for key, value in matrix.items())}]"
    facts = Facts(kind="adb", model=PHONES[phone])
    return case(name, status, message, device=phone, matrix=matrix, facts=facts, **fields)


def zoo(red=lambda model, precision, phone: precision == "int8", pinned=False):
    """20 models in 3 precisions on 3 phones, or each precision `pinned` to a phone of its own."""
    places = zip(PRECISIONS, PHONES, strict=True) if pinned else None
    places = list(places or ((precision, phone) for precision in PRECISIONS for phone in PHONES))

    def one(model, precision, phone):
        if not red(model, precision, phone):
            return cell(model, precision, phone, metrics=[metric()])
        message = f"first divergence at conv{MODELS.index(model) + 1}"
        check = CheckResult(status="failed", message=message, details=["250 of 256 values differ"])
        return cell(model, precision, phone, "failed", message, checks=[check])

    return run(*(one(model, *place) for model in MODELS for place in places), name="zoo")


@cache
def ten_causes():
    """The zoo of 180 cases, with six causes that are new, three of the lab and one of the base."""

    def broke(code, message, blame="model", remedy="", since="new", **fields):
        cause = Cause(code=code, blame=blame, message=message, remedy=remedy)
        known = {"status": "error"} if blame == "lab" else {"status": "failed", "since": since}
        return known | {"message": message, "cause": cause} | fields

    def exited(line, **fields):
        return broke("exit", "the command exited with code 1.", log_head=f"{line}\nbye\n", **fields)

    def judged(message, detail):
        check = CheckResult(kind="replay", status="failed", message=message, details=[detail])
        return broke("check", message, checks=[check])

    def fate(model, precision, phone):
        layer, slower = f"conv{MODELS.index(model) + 1}", "latency is 12% slower, 20 to 22.4 ms"
        hot, gone = "it did not cool below 45 °C in 10 min.", "the connection to it ended."
        planted = {
            ("", "int8", "rack-c"): judged(
                f"{layer} (Conv) is wrong on the inputs that it was given",
                f"{layer} (Conv): 112 times the error that quantization explains",
            ),
            ("yolo-a", "fp16", ""): exited("FATAL: unsupported operator GridSample"),
            ("yolo-a", "fp32", ""): exited("FATAL: unsupported operator GridSample"),
            ("bert-b", "fp32", ""): exited("E loader: cannot read bert-b.onnx: it is cut short"),
            ("vit-c", "fp16", "rack-b"): broke("timeout", "timed out after 5 min."),
            ("unet-d", "fp32", "rack-a"): broke(
                "metric", slower, metrics=[metric("slower", 1.12, status="failed", message=slower)]
            ),
            ("ssd-b", "fp16", "rack-a"): broke("signal", "the command was killed by SIGSEGV."),
            ("ssd-c", "", "rack-b"): broke("too-hot", hot, "lab", "Cool it, or raise the limit."),
            ("vit-a", "fp32", "rack-a"): broke("lost", gone, "lab", "Check its cable and power."),
            ("vit-b", "fp32", "rack-b"): broke(
                "disk-full", "its disk is full.", "lab", "Free some."
            ),
            ("unet-a", "fp16", ""): exited("error: no shape for input mask", since="base"),
        }
        own = (model, precision, phone)
        hits = (v for k, v in planted.items() if {*k} <= {"", *own})
        return next(hits, {"metrics": [metric()]})

    cells = [(m, precision, phone) for m in MODELS for precision in PRECISIONS for phone in PHONES]
    return run(*(cell(*each, **fate(*each)) for each in cells), name="zoo", commit="41d7be03a69f")


@cache
def failures():
    def converted(model, why):
        log = "".join(f"loading part {n}\n" for n in range(1, 10)) + f"FATAL: {why}\n"
        return case(f"convert[model={model}]", "failed", "exit code 1", log_head=log)

    found = compare(layers(), noisy(layers(), 0.01, start=3))
    checks = [
        CheckResult(kind="log", status="passed", message="a line holds 'done'"),
        CheckResult(kind="tensors", comparison=found, **found.model_dump(include=_SAID)),
    ]
    lacking = Cause(code="lacking", blame="lab", message="the device lacks perf.")
    crashed = Attempt(device="pixel", status="failed", last_lines=["FATAL: delegate crashed"])
    attempts = [crashed, Attempt(device="pixel", status="passed")]
    return run(
        *(converted(model, why) for model, why in REASONS.items()),
        case("layers", "failed", found.message, checks=checks),
        *(case(f"other[code={n}]", "failed", f"it ended by {n}") for n in ("this", "that", "luck")),
        case("profile", "error", lacking.message, cause=lacking),
        case("flaky", flaky=True, attempts=attempts, dir="cases/flaky", log_head="all well"),
        case("timed", metrics=[metric(name="latency_ms")]),
        name="failures",
    )


def over_budget(**fields):
    said = "42 ms is above the max of 40 ms"
    timed = metric("inconclusive", 2.1, status="failed", message=said, **fields)
    return run(case("bench", "failed", f"latency: {said}", metrics=[timed]))


def series(*values):
    """A run for each value, a day apart."""
    return [
        run(
            case("bench", metrics=[metric(value=value)], facts=samples.PIXEL),
            started=f"2026-03-{day:02}T10:00:00Z",
            commit=f"c0ffee{day:04}",
        )
        for day, value in enumerate(values, 1)
    ]


def history():
    """What `mlbench history` finds in 60 runs: steps both ways, a flaky case and lab faults."""
    noise = np.random.default_rng(2)
    lost = [Attempt(device="phone-B", status="error"), Attempt(device="phone-A", status="passed")]

    def cases(n):
        ms = noise.normal(20, 0.15) * (1.1 if n >= 25 else 1) * (0.85 if n >= 48 else 1)
        yield earlier_runs.case(ms + n % 2, id="infer[model=resnet]", handset="AB"[n % 2])
        yield earlier_runs.case(noise.normal(7, 0.1), id="infer[model=lenet]")
        yield earlier_runs.case(id="camera", flaky=n % 15 == 0, attempts=lost * (n % 20 == 1))

    return findings_of(History([earlier_runs.run(n, *cases(n)) for n in range(60)]))


def slowdown():
    """A run, and its history."""
    operators = [
        OperatorChange(name="dense", base_ms=3.1, candidate_ms=3.3, share=0.08),
        OperatorChange(
            name="softmax",
            type="SOFTMAX",
            base_ms=0.4,
            candidate_ms=2.6,
            share=0.92,
            event="left-accelerator",
        ),
    ]
    said = "slower: +12.0% against the baseline"
    steps = [Step(commit="c0ffee0005", ratio=1.11)]
    slower = metric("slower", 1.12, status="failed", message=said, max=25, steps=steps)
    known = {"against": "baseline", "base_commit": "41d7be03a69f", "base_device": "pixel-2"}
    change = slower.change.model_copy(update=known | {"operators": operators})
    bench = case(
        "bench",
        "failed",
        said,
        metrics=[slower.model_copy(update={"change": change})],
        facts=samples.PIXEL,
        since="new",
        sections=[Text(title="Heat", text="41 °C at most"), FileLink(path="monitors/heat.csv")],
        dir="cases/bench",
    )
    sick = Quarantine(device="pixel-3", reason="its 4 failures passed on other devices")
    return run(bench, quarantined=[sick]), series(20.1, 19.9, 20.2, 20, 22.3, 22.1, 22.5)


@cache
def replayed():
    def operator(n, **fields):
        known = {"tensor": f"conv{n}", "operator": "Conv", "precision": "fp16", "ratio": n / 20}
        known |= {"inputs": [f"conv{n - 1}" if n > 1 else "image"], "status": "passed"}
        return known | fields

    right = layers(1)["conv1"]
    wrong = operator(4, status="failed", ratio=310, message="310 times what float16 explains")
    wrong["node"] = "conv4/Conv"
    unjudged = operator(7, status="unjudged", ratio=None, message="the reference cannot run it")
    listed = [{4: wrong, 7: unjudged}.get(n) or operator(n) for n in range(1, 9)]
    diagnosis = compare(right, right * 1.03).tensors[0]
    replay = Replay(
        status="failed",
        message="1 operator is wrong on the inputs that it was given",
        details=["conv4 (Conv): 310 times what float16 explains"],
        precision="fp16",
        judged=7,
        unjudged=["conv7"],
        culprits=[Culprit(**wrong, diagnosis=diagnosis, reproducer="reproducers/conv4")],
        operators=[ReplayedOperator(**each) for each in listed],
        end_to_end=[OutputError(tensor="conv8", max_abs_error=0.4, cosine=0.9971, snr_db=22.3)],
        end_to_end_gate=compare(right, right * 1.03, min_snr_db=40),
    )
    check = CheckResult(kind="replay", replay=replay, **replay.model_dump(include=_SAID))
    return run(case("layers", "failed", replay.message, checks=[check]))
