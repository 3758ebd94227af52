import mlbench
import pytest
from mlbench import InputError, LabFault, Monitor, Observation
from mlbench.monitors.monitor import MONITORS

from tests import running, support
from tests.planning import mistakes_of
from tests.running import write_manifest


@pytest.fixture
def watch(monkeypatch, tmp_path):
    """Runs one stage under the monitor `probe`, whose `stop` is the given function."""
    calls = []

    def run(stage, stop, start=lambda name: None):
        class Probe(Monitor):
            name: str = "probe"

            def start(self, context):
                calls.append(f"start {self.name}")
                start(self.name)
                return len(calls)

            def stop(self, context, state, exit):
                calls.append(f"stop {self.name} {state} {exit and exit.code}")
                return stop(context)

        monkeypatch.setitem(MONITORS.built_in, "probe", "")
        monkeypatch.setitem(MONITORS._loaded, "probe", Probe)
        write_manifest(tmp_path, f"a: {{{stage}}}")
        return mlbench.run(tmp_path, out=tmp_path / "out").cases[0]

    run.calls = calls
    return run


def giving(*observations):
    left = iter(observations)
    return lambda context: next(left)


def raising(error):
    def fail(_):
        raise error

    return fail


TWO = "monitors: [probe, {probe: {name: inner}}]"
GATED = "monitors: probe, metrics: {energy: {monitor: energy_mj, max: 5}}"


def test_monitors_surround_each_run_and_get_their_state_and_the_exit(watch):
    watch(f"run: exit 3, ok_exit_codes: 3, {TWO}", lambda _: Observation())
    assert watch.calls == ["start probe", "start inner", "stop inner 2 3", "stop probe 1 3"]


def test_a_monitor_is_stopped_when_the_command_never_begins(watch):
    def start(name):
        if name == "inner":
            raise InputError("no such rail.")

    case = watch(f"run: 'true', {TWO}", lambda _: Observation(), start)
    assert watch.calls == ["start probe", "start inner", "stop probe 1 None"]
    assert (case.status, case.message) == ("error", "the monitor probe failed: no such rail.")


@pytest.mark.parametrize(("energy", "status"), [(4, "passed"), (6, "failed")])
def test_a_metric_gates_a_value_and_the_other_values_are_shown(watch, energy, status):
    seen = Observation(values={"energy_mj": energy, "peak_mib": 7})
    case = watch(f"run: 'true', {GATED}", giving(seen))
    shown = [(metric.name, metric.samples) for metric in case.metrics]
    assert (case.status, shown) == (status, [("energy", [energy]), ("peak_mib", [7])])


def test_a_gate_on_a_value_that_no_monitor_gives_fails(watch):
    case = watch(f"run: 'true', {GATED}", giving(Observation(values={"energy_j": 1})))
    assert (case.cause.code, case.cause.remedy) == ("metric-missing", 'Did you mean "energy_j"?')


@pytest.mark.parametrize(
    "stop",
    [
        giving(Observation(values={"energy_mj": float("nan")})),
        raising(InputError("no meter.")),
        raising(LabFault("lost", "gone.", transient=False)),
        raising(KeyError("bug")),
        giving(None),
    ],
)
def test_a_monitor_that_breaks_is_never_the_models_fault(watch, stop):
    assert watch(f"run: 'true', {GATED}", stop).status == "error"


def test_a_monitor_that_breaks_does_not_erase_a_failure(watch):
    case = watch("run: exit 1, monitors: probe", raising(KeyError("bug")))
    assert (case.status, case.cause.code) == ("failed", "exit")


def test_a_sample_that_is_set_aside_is_taken_again_and_the_report_says_so(watch):
    hot = Observation(values={"energy_mj": 99}, set_aside="it was hot.")
    case = watch(f"run: 'true', {GATED}", giving(hot, Observation(values={"energy_mj": 1})))
    assert (case.status, case.metrics[0].samples) == ("passed", [1])
    assert case.warnings == ["probe set aside run 1: it was hot."]


def test_setting_a_run_aside_excuses_no_check(watch):
    stage = f"run: echo bad, checks: [{{log: {{absent: bad}}}}], {GATED}"
    assert watch(stage, lambda _: Observation(set_aside="hot.")).cause.code == "check"


def test_runs_that_are_always_set_aside_end_as_the_labs_fault(watch):
    case = watch(f"run: 'true', {GATED}", lambda _: Observation(set_aside="hot."))
    assert (case.status, case.cause.code) == ("error", "set-aside")


def test_a_stage_that_measures_nothing_has_no_sample_to_set_aside(watch):
    case = watch("run: 'true', monitors: probe", lambda _: Observation(set_aside="hot."))
    assert (case.status, len(watch.calls), case.warnings) == ("passed", 2, [])


def test_details_join_the_cause_and_files_are_kept_for_the_last_attempt_only(watch, tmp_path):
    def stop(context):
        (context.folder / "tombstone").write_text(str(len(watch.calls)))
        return Observation(details=["#00 conv"], warnings=["warm."])

    case = watch("run: exit 1, retries: 1, monitors: probe", stop)
    assert (case.cause.details, case.warnings) == (["#00 conv"], ["warm."])
    assert case.sections[0].text == "#00 conv"
    [kept] = (tmp_path / "out").rglob("tombstone")
    assert (kept, kept.read_text()) == (tmp_path / "out" / case.dir / case.sections[1].path, "4")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("monitors: heat-lamp", 'unknown monitor "heat-lamp"'),
        ("metrics: {e: {monitor: energy_mj}}", "Add `monitors`"),
    ],
)
def test_a_mistake_about_monitors_is_found_before_the_run(tmp_path, keys, said):
    assert said in mistakes_of(tmp_path, f"a: {{run: x, {keys}}}")[0]


def test_the_example_adds_a_monitor_through_its_entry_point(tmp_path):
    points = {"mlbench.monitors": {"footprint": "mlbench_footprint:Footprint"}}
    env = support.plug_in_environment(tmp_path, support.PROJECT / "examples/plugin", points)
    stage = """
        a:
          push: mlbench.yml
          run: printf 12345 > out
          monitors: [{footprint: {warn_above_bytes: 4}}]
          metrics: {size: {monitor: written_bytes, max: 4}}
    """
    write_manifest(tmp_path, stage)
    support.mlbench("run", cwd=tmp_path, env=env)
    case = support.cases_of(tmp_path)["a"]
    assert case["message"] == "size: 5 bytes is above the max of 4 bytes"
    assert case["warnings"] == ["it wrote 5 bytes."]


def test_what_a_monitor_adds_to_a_cause_is_printed_once(tmp_path):
    stage = "a: {run: exit 3, metrics: {memory: {peak_memory: true}}}"
    assert running.run(tmp_path, stage).stdout.count("its memory had reached") == 1
