"""The recipe on the lab's phones, whose `pm`, `am` and `run-as` are stand-ins."""

import json

import pytest
from junitparser import JUnitXml

from tests.file_server import serving
from tests.monitors.crash.native import built, report_of
from tests.planning import mistakes_of
from tests.runner.in_process import run_here
from tests.runtimes.android.streams import CRASHED, ENDED, ran

WITH = {"apks": ["app.apk", "test.apk"], "runner": "com.acme.test"}


@pytest.fixture
def play(lab, tmp_path):
    (tmp_path / "app.apk").write_text("com.acme\n")
    (tmp_path / "test.apk").write_text("com.acme.test\n")
    lab_file = lab.write_file(tmp_path / "lab.yml", "phone1")

    def play(stream, app="", stage=(), **parameters):
        lab.put("phone1", "/stand-ins/instrument", stream)
        lab.put("phone1", "/stand-ins/app", app)
        keys = {"uses": "android/instrument", "with": WITH | parameters, **dict(stage)}
        case = run_here(tmp_path, f"app: {json.dumps(keys)}", lab=lab_file)["app"]
        assert not list(lab.root("phone1").glob("data/app/*")), "a package is left"
        return case

    return play


def test_an_app_is_installed_tested_pulled_from_and_uninstalled(play, lab, tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    said = lab.put("phone1", "/tmp/said", "")
    lab.put("phone1", "/tmp/shots/stale.png", "old")
    lab.put("phone1", "/tmp/shots/new one.png", "")
    lab.shell("phone1", "touch -t 202001010000 /tmp/shots/*")
    app = """
        mkdir -p /data/data/com.acme/files/out; cd /data/data/com.acme/files/out
        printf '%s\\n' "$@" >words; cat /data/app/com.acme/asked >install
        echo new >'/tmp/shots/new one.png'
    """
    with serving() as server:
        case = play(
            ran("a", of=2) + ran("b", -3, of=2) + ENDED,
            app,
            {"teardown": "echo mine >/tmp/said"},
            apks=[server.offer("latest", b"com.acme\n"), "test.apk"],
            arguments={"class": "A#b $(reboot) 'x'"},
            files=["files/out", "/tmp/shots"],
        )
    assert case.status == "passed", case.message
    pulled = tmp_path / "mlbench-results" / case.dir / "files/pulled"
    assert (pulled / "out/words").read_text().splitlines()[3:] == [
        *("-e", "class", "A#b $(reboot) 'x'"),
        "com.acme.test/androidx.test.runner.AndroidJUnitRunner",
    ]
    assert (pulled / "out/install").read_text().endswith("/latest.apk\n")
    assert [path.name for path in (pulled / "shots").iterdir()] == ["new one.png"]
    assert said.read_text() == "mine\n"
    suites = JUnitXml.fromfile(str(tmp_path / "mlbench-results/junit.xml"))
    assert {"a", "b"} <= {test.name for suite in suites for test in suite}


def test_a_native_crash_names_its_test_signal_and_line(play, lab, tmp_path):
    library = built(tmp_path / "obj/libnet.so")
    frame = report_of(library, "com.acme", "/data/app/~~x/com.acme-y/base.apk!libnet.so")
    lab.put("phone1", "/stand-ins/logcat", frame)
    case = play(ran("a", None) + CRASHED, symbols="obj")
    assert case.status == "failed"
    assert "crashed during com.acme.NetTest#a" in case.message
    assert case.message.endswith("SIGSEGV in convolve at net.c:2")
    assert (
        "base.apk"
        in (tmp_path / "mlbench-results" / case.dir / "monitors/app-crash.txt").read_text()
    )


@pytest.mark.parametrize(
    ("refusal", "status"),
    [("INSTALL_FAILED_NO_MATCHING_ABIS", "failed"), ("INSTALL_FAILED_USER_RESTRICTED", "error")],
)
def test_a_refused_install_blames_the_build_or_the_phone(play, tmp_path, refusal, status):
    (tmp_path / "test.apk").write_text(f"com.acme.test {refusal}: and why\n")
    case = play(ran("a") + ENDED)
    assert (case.status, refusal in case.message + case.cause.remedy) == (status, True)


def test_a_wrong_runner_is_named(play):
    case = play(
        ran("a") + ENDED, runner="com.acme.tests/.Own", uninstall=["com.acme", WITH["runner"]]
    )
    assert case.status == "failed"
    assert "Unable to find instrumentation info" in case.message


def test_a_file_that_the_app_did_not_write_fails_the_case(play):
    assert play(ran("a") + ENDED, files="files/absent").cause.code == "nothing-to-pull"


def test_a_hang_names_its_test_and_is_still_uninstalled(play):
    case = play(ran("a") + ran("b", None), "sleep 600", {"timeout": 4})
    assert (case.cause.code, case.message[-9:]) == ("timeout", "during b.")


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"runner": "acme; reboot"}, "is not a package"),
        ({"files": ["a/out", "b/out"]}, 'land as "out"'),
        ({"files": "/"}, "one file or folder"),
        ({"apks": "absent.apk"}, "does not exist"),
    ],
)
def test_a_wrong_parameter_is_refused(tmp_path, wrong, words):
    stage = json.dumps({"uses": "android/instrument", "with": WITH | wrong})
    assert words in mistakes_of(tmp_path, f"app: {stage}")[0]
