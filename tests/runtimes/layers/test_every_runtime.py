"""One network goes into each runtime, and runs from a few lines of manifest."""

import pytest

from tests.runtimes.layers.subjects import all_subjects, parameters, run_stages
from tests.support import write

pytestmark = pytest.mark.together

SUBJECTS = all_subjects()


def each(names):
    return [pytest.param(name, marks=SUBJECTS[name].marks) for name in names]


def stage(subject, given, **more):
    return {"uses": subject.recipe, "with": given | {"runs": 0} | more}


def replay_of(case):
    return next(check.replay for check in case.checks if check.kind == "replay")


def assert_healthy(cases):
    steps = [cases[f"healthy/{step}"] for step in ("prepare", "layers", "time")]
    assert [(case.status, case.cause) for case in steps] == [("passed", None)] * 3
    assert replay_of(steps[1]).judged >= 8
    (latency,) = steps[2].metrics
    assert (latency.name, latency.value > 0) == ("latency_ms", True)


def assert_altered_layer_is_named(cases, subject):
    case = cases["altered/layers"]
    assert case.status == "failed"
    (culprit,) = replay_of(case).culprits
    assert subject.culprit in culprit.tensor
    assert cases["altered/time"].status == "skipped"


@pytest.fixture(scope="module", params=each(SUBJECTS))
def ran(request, tmp_path_factory):
    subject, folder = SUBJECTS[request.param], tmp_path_factory.mktemp(request.param)
    given, altered = parameters(subject, folder)
    idle = write(folder / "idle", "#!/bin/sh\necho nothing to do\n")
    stages = {
        "healthy": stage(subject, given, runs=3),
        "altered": stage(subject, given, runs=3, model=altered),
        "idle": stage(subject, given, tool=idle),
        "absent": stage(subject, given, backend=subject.absent_backend),
    }
    return subject, run_stages(folder, stages)


def test_a_healthy_model_is_green_with_no_pairs_and_no_tolerance(ran):
    assert_healthy(ran[1])


def test_an_altered_layer_is_the_only_culprit_and_the_model_is_not_timed(ran):
    assert_altered_layer_is_named(ran[1], ran[0])


def test_a_tool_that_exits_with_0_having_done_nothing_fails(ran):
    case = ran[1]["idle/layers"]
    assert (case.status, "exited with 0, but" in case.message) == ("failed", True)


def test_a_backend_that_the_device_lacks_gives_no_result(ran):
    subject, cases = ran
    assert cases["absent/layers"].status in ("failed", "error")  # the build's lack, or the driver's
    assert subject.absent_backend.lower() in cases["absent/layers"].message.lower()


@pytest.fixture
def phone_without_python(lab):
    python = lab.root("phone1") / "system/bin/python3"
    hidden = python.rename(python.with_name("hidden"))
    try:
        assert not lab.shell("phone1", "command -v python3 python || true").strip()
        yield "phone1"
    finally:
        hidden.rename(python)


@pytest.mark.parametrize("name", each(name for name in SUBJECTS if SUBJECTS[name].native))
def test_a_phone_needs_no_python(name, lab, phone_without_python, tmp_path):
    subject, phone = SUBJECTS[name], {"device": phone_without_python}
    given, altered = parameters(subject, tmp_path)
    stages = {
        "healthy": stage(subject, given, runs=3) | phone,
        "altered": stage(subject, given, runs=3, model=altered) | phone,
    }
    cases = run_stages(tmp_path, stages, lab=lab.write_file(tmp_path / "lab.yml", "phone1"))
    assert_healthy(cases)
    assert_altered_layer_is_named(cases, subject)
    assert cases["healthy/layers"].device == "phone1"
