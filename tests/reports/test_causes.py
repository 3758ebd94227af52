import pytest
from mlbench.base.cause import Cause
from mlbench.reports import evidence
from mlbench.reports.causes import causes, readings, shared_by_failures
from mlbench.results.device import Facts

from tests.reports import samples, scenes
from tests.reports.samples import case, run


@pytest.mark.parametrize(
    ("red", "shared"),
    [
        (
            lambda model, precision, phone: precision == "int8",
            "only int8, for every model and phone",
        ),
        (
            lambda model, precision, phone: phone == "rack-c",
            "only on the Pixel 6, for every model and precision",
        ),
        (
            lambda model, precision, phone: model == "vit-a",
            "only vit-a, for every precision and phone",
        ),
        (
            lambda model, precision, phone: model == "vit-a" and precision != "fp32",
            "only vit-a, only fp16 and int8, for every phone",
        ),
        (lambda model, precision, phone: True, ""),
    ],
)
def test_what_red_cases_share_is_said(red, shared):
    assert [cause.shared for cause in causes(scenes.zoo(red))] == [shared]


def test_many_values_are_counted_and_a_few_devices_named():
    cells = scenes.zoo(lambda model, _, phone: model.startswith("vit") and phone != "rack-c").cases
    [cause] = causes(run(*(each.model_copy(update={"message": "wrong"}) for each in cells)))
    assert cause.shared == "only on rack-a and rack-b, for 4 of 20 models and every precision"


def test_one_of_two_twins_is_named_and_not_its_model():
    def on(device, model, n):
        status = "failed" if device == "one" else "passed"
        return case(f"infer[n={n}]", status, device=device, facts=Facts(kind="adb", model=model))

    devices = {"one": "Pixel 6", "two": "Pixel 6", "three": "Pixel 8"}
    [cause] = causes(run(*(on(*pair, f"{pair[0]}{n}") for pair in devices.items() for n in "12")))
    assert cause.shared == "only on one"


def test_a_lone_failure_of_the_same_form_is_not_lost_in_a_family():
    stray = ("ssd-a", "fp32", "rack-a")
    result = scenes.zoo(lambda *cell: cell[1] == "int8" or cell == stray)
    said = {"message": "first divergence at conv99"}
    cases = [
        c.model_copy(update=said) if tuple(c.matrix.values()) == stray else c for c in result.cases
    ]
    family, lone = causes(run(*cases))
    assert (family.message, len(family.cases)) == (
        "first divergence at conv1, conv2, … (varies by model)",
        60,
    )
    assert (lone.message, len(lone.cases)) == (said["message"], 1)


def test_causes_that_differ_can_still_share_a_trait():
    cells = scenes.zoo().cases
    red = [c.model_copy(update={"message": c.matrix["model"][:3] * 2}) for c in cells if c.red]
    result = run(*red, *(c for c in cells if not c.red))
    assert len(causes(result)) == 5
    assert shared_by_failures(result, causes(result)).startswith("only int8")


def test_the_new_come_first_then_the_labs_then_what_was_red_before():
    red = [case(str(since), "failed", "broke", since=since) for since in ("base", None, "new")]
    found = causes(run(samples.unauthorized("lab"), *red))
    assert [cause.first.id for cause in found] == ["new", "None", "lab", "base"]


def test_an_error_that_later_lines_bury_is_among_the_lines_that_matter():
    log = "0 errors\nE delegate: cannot map the arena\n" + "releasing a buffer\n" * 30
    buried = case("infer", "failed", "exit code 1", log_head=log)
    assert evidence.last_words(buried, 1) == [
        "E delegate: cannot map the arena",
        "…",
        "releasing a buffer",
    ]
    assert evidence.gist(buried) == "E delegate: cannot map the arena"


def test_different_exit_codes_are_different_causes():
    exited = (case(f"infer[n={n}]", "failed", f"it exited with code {n}.") for n in (2, 3, 4))
    assert len(causes(run(*exited))) == 3


def test_a_lab_fault_with_other_readings_is_one_cause():
    hot = (case(f"infer[n={n}]", "error", f"it would not cool below {n}.") for n in (51.5, 52))
    [cause] = causes(run(*hot))
    assert cause.message == "it would not cool below 51.5 or 52 (varies by case)"


def exited(name, log, code="exit"):
    cause = Cause(code=code, blame="model", message="it ended.")
    fields = {"cause": cause, "log_head": log, "matrix": {"model": name}}
    return case(f"infer[model={name}]", "failed", cause.message, **fields)


def test_an_exit_code_comes_with_the_error_in_the_log_and_each_error_is_a_cause():
    red = [exited(name, f"cannot read {name}.onnx\nbye") for name in ("vit", "bert")]
    red += [exited("ssd", "FATAL: no arena"), exited("yolo", "step 7")]
    assert [cause.message for cause in causes(run(*red))] == [
        'it ended after "cannot read vit.onnx or bert.onnx" (varies by model)',
        'it ended after "FATAL: no arena"',
        "it ended.",
    ]


def test_a_cause_that_explains_itself_quotes_no_log():
    [cause] = causes(run(exited("vit", "an optional driver failed", code="timeout")))
    assert cause.message == "it ended."


def test_a_variant_does_not_repeat_the_headline_where_its_figures_name_the_layer():
    [family, *_] = causes(scenes.ten_causes())
    assert readings(family)[1].message.startswith("conv2 (Conv): 112 times")
