import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlbench.devices.posix.capabilities import android
from mlbench.lab import known_errors

from tests.devices.stations import battery, crash, thermal
from tests.support import shared_data


def samples(*prefixes):
    logs = shared_data("logs")
    expected = json.loads((logs / "expected.json").read_text())
    names = [name for name in expected if name.startswith(tuple(f"android/{p}" for p in prefixes))]
    assert names
    return [((logs / name).read_text(), expected[name]["facts"]) for name in names]


def test_recorded_batteries_read_right():
    for text, facts in samples("battery"):
        wanted = android.Battery(facts["level_percent"], facts["temperature_c"], facts["powered"])
        assert android.read_battery(text) == wanted


def test_recorded_thermal_states_read_right():
    for text, facts in samples("thermal"):
        read = android.read_thermal(text)
        assert (read.status, read.sensors) == (facts["thermal_status"], facts["current_c"])
        assert read.hottest_c == max(facts["current_c"].values())


def test_recorded_crashes_read_right():
    for text, facts in samples("logcat"):
        [read] = android.read_crashes(text)
        assert {"signal": read.signal, "pid": read.pid, "abi": read.abi} == facts


def test_recorded_linker_messages_read_right():
    for text, facts in samples("linker", "wrong-abi"):
        cause, subject = known_errors.recognise(1, text)
        assert {cause.code.replace("-", "_"): subject or True} == facts


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_battery_is_read_on_its_own_scale(newline):
    text = battery(level=51, powered="false").replace("scale: 100", "scale: 255")
    assert android.read_battery(text.replace("\n", newline)) == android.Battery(20, 30.0, False)


def test_a_board_without_a_battery_is_not_drained():
    text = battery(level=0).replace("present: true", "present: false")
    assert android.read_battery(text).percent is None


def test_neither_a_cached_reading_nor_a_percentage_counts_as_heat():
    assert android.read_thermal(thermal(41.5)).hottest_c == 41.5


def test_crashes_that_interleave_are_told_apart():
    one, other = crash(100, "./a", "conv").splitlines(), crash(200, "./b", "pool").splitlines()
    mixed = "\n".join(line for pair in zip(one, other, strict=True) for line in pair)
    first, second = android.read_crashes(mixed)
    assert (first.program, second.program) == ("./a", "./b")
    assert "conv" in first.lines[-1]
    assert not any("pool" in line or "x0 " in line for line in first.lines)


@given(st.data())
def test_output_that_was_cut_short_reads_without_an_error(data):
    whole = battery() + thermal() + crash(7, "./a", "f")
    text = whole[: data.draw(st.integers(0, len(whole)))]
    assert android.read_battery(text).percent in (None, 8, 80, 800, 8000)
    assert android.read_thermal(text).hottest_c in (None, 30.0)
    assert [each.pid for each in android.read_crashes(text)] in ([], [7])


def test_a_thermal_state_gives_its_status_and_each_current_sensor():
    read = android.read_thermal(thermal(52.0, status=2))
    assert (read.status, read.sensors) == (2, {"big": 52.0, "soc": 100.0})


def test_the_dump_of_a_crash_replaces_libc_s_line_and_names_the_abi():
    fatal = "Fatal signal 11 (SIGSEGV), code 1, fault addr 0x0 in tid 40 (a), pid 40 (a)"
    abi = "03-01 10:00:00.000 41 41 F DEBUG   : ABI: 'arm64'\n"
    [read] = android.read_crashes(
        f"03-01 10:00:00.000 40 40 F libc    : {fatal}\n{crash(40, './a', 'conv')}{abi}"
    )
    assert (read.pid, read.signal, read.abi, read.program) == (40, "SIGSEGV", "arm64", "./a")
