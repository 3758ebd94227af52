import signal

import pytest
from mlbench.manifest.mistakes import ManifestError

from tests.lab.control import wait_until
from tests.runner.host_labs import notes, run_on_twins, statuses
from tests.running import run, start
from tests.support import write

AROUND = "setup: echo up >>$NOTES, teardown: echo down >>$NOTES"


@pytest.fixture(autouse=True)
def _own_leases(tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_LEASE_DIR", str(tmp_path / "leases"))


def test_the_slots_of_a_device_share_one_setup_and_no_other_stage_runs_under_it(tmp_path):
    stages = f"""
        a: {{matrix: {{n: [1, 2, 3, 4]}}, {AROUND}, env: {{N: '${{{{ matrix.n }}}}'}},
            run: sleep 0.0$N; echo a >>$NOTES}}
        b: {{matrix: {{n: [1, 2, 3]}}, run: echo b >>$NOTES}}
        c: {{needs: a, run: echo c >>$NOTES}}
    """
    assert run_on_twins(tmp_path, stages, jobs=3).status == "passed"
    said = notes(tmp_path)
    assert said[said.index("up") :][:6] == ["up", "a", "a", "a", "a", "down"]
    assert len(said) == 10


def test_a_device_stays_set_up_while_cases_of_the_stage_wait_for_their_needs(tmp_path):
    stages = f"""
        build: {{matrix: {{n: [0, 5]}}, run: 'sleep 0.${{{{ matrix.n }}}}'}}
        use: {{needs: build, matrix: {{n: [0, 5]}}, device: one, {AROUND}, run: echo use >>$NOTES}}
    """
    run_on_twins(tmp_path, stages, {"one": {}}, jobs=2)
    assert notes(tmp_path) == ["up", "use", "use", "down"]


def test_cases_whose_setups_differ_each_get_their_own(tmp_path):
    stages = """
        a:
          matrix: {mode: [fast, slow], n: [1, 2]}
          env: {MODE: '${{ matrix.mode }}'}
          setup: echo up $MODE >>$NOTES
          run: echo $MODE >>$NOTES
    """
    run_on_twins(tmp_path, stages)
    assert notes(tmp_path) == ["up fast", "fast", "fast", "up slow", "slow", "slow"]


def test_setup_and_teardown_share_a_folder_with_the_pushed_files_that_they_name(tmp_path):
    (tmp_path / "tune.sh").write_text("echo before >old")
    (tmp_path / "model").write_text("weights")
    stages = "a: {push: [tune.sh, model], setup: sh tune.sh, teardown: cat * >>$NOTES, run: ls}"
    assert run_on_twins(tmp_path, stages).warnings == []
    assert notes(tmp_path) == ["before", "echo before >old"]


@pytest.mark.parametrize(
    ("push", "script"),
    [("tools/tune.sh", "tune.sh"), ("tools", "tools/tune.sh"), ("tools/*", "tune.sh")],
)
def test_a_variable_that_a_pushed_script_reads_tells_setups_apart(tmp_path, push, script):
    write(tmp_path / "tools/tune.sh", "echo up $MODE >>$NOTES")
    stages = f"""
        a:
          matrix: {{mode: [fast, slow], n: [1, 2]}}
          env: {{MODE: '${{{{ matrix.mode }}}}', N: '${{{{ matrix.n }}}}'}}
          push: {push}
          setup: sh {script}
          run: echo $MODE >>$NOTES
    """
    run_on_twins(tmp_path, stages)
    assert notes(tmp_path) == ["up fast", "fast", "fast", "up slow", "slow", "slow"]


def test_a_teardown_has_all_secrets_and_its_note_only_those_that_it_names(tmp_path):
    write(tmp_path / "undo.sh", "echo ${#A_TOKEN} $(env | grep -c ^B_TOK) >>$NOTES")
    stages = """
        a:
          env: {A_TOKEN: the-first-one, B_TOKEN: the-second-one}
          push: undo.sh
          run: grep -rho 'the-[a-z]*-one' $MLBENCH_LEASE_DIR | wc -l >>$NOTES
          teardown: sh undo.sh
    """
    run_on_twins(tmp_path, stages)
    assert [line.strip() for line in notes(tmp_path)] == ["1", "13 1"]


@pytest.mark.parametrize("killed", [False, True])
def test_two_runs_on_the_host_take_turns_with_its_settings(tmp_path, killed):
    mode, log = write(tmp_path / "mode", "usual\n"), write(tmp_path / "notes", "")

    def begin(value):
        (folder := tmp_path / value).mkdir()
        script = f"cat {mode} >>{log}; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
        stage = f"a: {{device_settings: {{files: {{{mode}: {value}}}}}, run: '{script}'}}"
        return start(folder, stage)

    with begin("fast") as first:
        wait_until(lambda: notes(tmp_path), "the first command runs")
        with begin("slow") as second:
            assert any("which is set up for stage a" in line for line in second.stdout)
            assert mode.read_text() == "fast\n"
            if killed:
                first.kill()
            (tmp_path / "go").touch()
            assert second.wait(60) == 0
    assert (notes(tmp_path), mode.read_text()) == (["fast", "slow"], "usual\n")


def test_teardown_follows_a_timeout_and_fail_fast(tmp_path):
    stages = f"a: {{matrix: {{n: [1, 2]}}, {AROUND}, run: sleep 60, timeout: 1}}"
    result = run_on_twins(tmp_path, stages, jobs=1, fail_fast=True)
    assert (statuses(result), notes(tmp_path)) == (["failed", "skipped"], ["up", "down"])


def test_a_failed_setup_is_tried_once_is_undone_and_makes_only_its_own_cases_errors(tmp_path):
    stages = """
        a:
          matrix: {n: [1, 2, 3]}
          setup: echo up >>$NOTES; echo first; echo no such mode >&2; exit 4
          teardown: echo down >>$NOTES
          run: echo a >>$NOTES
          expect_failure: which excuses no lab
        b: {run: 'true'}
    """
    result = run_on_twins(tmp_path, stages)
    assert (statuses(result), notes(tmp_path)) == (["error"] * 3 + ["passed"], ["up", "down"])
    for case in result.cases[:3]:
        assert case.message == "the `setup` of stage a exited with code 4: no such mode."
        assert (case.cause.code, case.cause.details) == ("setup", ["first"])


def test_no_retry_is_announced_when_no_device_is_left_for_it(tmp_path):
    said = run(tmp_path, "a: {setup: 'false', run: 'true'}").stdout
    assert "the `setup` of stage a" in said
    assert "tried again" not in said


def test_cases_go_to_a_device_on_which_the_setup_works(tmp_path):
    stages = "a: {matrix: {n: [1, 2, 3]}, device: {labels: pool}, setup: $WORKS, run: sleep 0.1}"
    result = run_on_twins(tmp_path, stages, {"bad": {"WORKS": "false"}, "good": {"WORKS": "true"}})
    assert {(case.status, case.device) for case in result.cases} == {("passed", "good")}


def test_a_failed_teardown_closes_the_device_to_this_run_but_not_for_good(tmp_path):
    stages = "a: {teardown: echo down >>$NOTES; false, run: 'true'}\nb: {needs: a, run: 'true'}"
    first = run_on_twins(tmp_path, stages, jobs=2)
    assert (statuses(first), first.cases[1].cause.code) == (["passed", "error"], "teardown")
    second = run_on_twins(tmp_path, "b: {run: 'true'}")
    assert (second.status, notes(tmp_path)) == ("passed", ["down", "down"])
    assert "it may stay so" in second.warnings[0]
    assert run_on_twins(tmp_path, "b: {run: 'true'}").warnings == []


def test_files_get_their_old_values_back_even_after_a_later_one_is_refused(tmp_path):
    (tmp_path / "mode").write_text("it's  slow\n")
    files = f"{{{tmp_path}/mo*: fast MORE}}"
    stages = f"a: {{device_settings: {{files: {files}}}, run: cat {tmp_path}/mode}}"
    assert run_on_twins(tmp_path, stages.replace(" MORE", "")).cases[0].log_head == "fast\n"
    refused = run_on_twins(tmp_path, stages.replace(" MORE", ", /absent: 1")).cases[0]
    assert (refused.status, (tmp_path / "mode").read_text()) == ("error", "it's  slow\n")
    assert refused.message.endswith("the device has no file /absent.")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_live_runs_teardown_is_left_alone_and_a_dead_runs_is_paid(tmp_path, number):
    (stopped := tmp_path / "stopped").mkdir()
    (tmp_path / "notes").touch()
    stage = f"a: {{env: {{NOTES: {tmp_path}/notes}}, {AROUND}, run: echo a >>$NOTES; sleep 60}}"
    with start(stopped, stage) as process:
        wait_until(lambda: "a" in notes(tmp_path), "the command runs")
        run_on_twins(tmp_path, "b: {run: echo b >>$NOTES}")
        process.send_signal(number)
        process.wait(60)
    assert ("down" in notes(tmp_path)) == (number == signal.SIGTERM)
    run_on_twins(tmp_path, "b: {matrix: {n: [1, 2]}, run: echo b >>$NOTES}", jobs=2)
    assert notes(tmp_path) == ["up", "a", "b", "down", "b", "b"]


def test_a_devices_text_stays_text_wherever_it_is_named(tmp_path):
    name = """it's "$(echo a)" `b` \\ *"""
    stages = """
        a:
          device: {labels: pool, each: device}
          env: {NAME: 'is ${{ device.name }}'}
          setup: printf '%s\\n' ${{ device.name }} >>$NOTES
          run: printf '%s\\n' "${{ device.name }}" '${{ device.name }}' "${NAME#is }" >>$NOTES
          teardown: [sh, -c, 'printf "%s\\n" "$0" >>$NOTES', '${{ device.name }}']
    """
    result = run_on_twins(tmp_path, stages, {name: {}, "plain": {}})
    assert [case.id for case in result.cases] == [f"a@{name}", "a@plain"]
    assert sorted(notes(tmp_path)) == [name] * 5 + ["plain"] * 5


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("run: 'echo ${{ device.modle }}'", 'Did you mean "model"'),
        ("run: ls, pull: '${{ device.abi }}'", 'not known yet in "pull"'),
        ("run: ls, env: {A: '${{ device.abi }}'}, pull: '${{ env.A }}'", "not known yet"),
        ("run: \"cat <<'E'\\n${{ device.model }}\\nE\"", "here-document"),
        ("run: ls, device_settings: {android: {brightness: 1}}", "system/NAME"),
        ("run: ls, run_on: runner", "'device' or 'host'"),
    ],
)
def test_a_mistake_in_these_keys_is_named_before_anything_runs(tmp_path, keys, said):
    with pytest.raises(ManifestError, match=said):
        run_on_twins(tmp_path, f"a: {{{keys}}}")
