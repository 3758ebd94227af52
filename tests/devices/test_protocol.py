"""What every kind of device promises."""

import hashlib
import os
import threading

import pytest
from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import Cancelled
from mlbench.base.shell import quote
from mlbench.devices.protocol import Entry, Push

from tests.lab.control import wait_until
from tests.lab.rig.devices import LAB_NAMES, on, pull_all, run, tree_of

pytestmark = on("host", *LAB_NAMES, heavy=["container"])

ODD_TEXTS = [
    "two words",
    'it\'s "quoted"',
    "$(touch pwned) `touch pwned` $HOME",
    "new\nline",
    "ends in a newline\n",
    "模型 é",
    "-rf",
    "back\\slash\\n\\c %s *?[a],1",
    " x\n81a4 5 .",
    "long" * 50,
]


def test_exit_codes_and_signals_come_back_true(rig):
    workspace = rig.device.workspace("codes")
    scripts = {
        "true": 0,
        "": 0,
        "false": 1,
        "no-such-command": 127,
        "exit 255": 255,
        "exit 7 # a comment": 7,
        "true &": 0,
        "sh -c 'kill -SEGV $$'": 139,
        "kill -INT $$": 130,
        "kill -KILL $$": 137,
        "kill 0; sleep 5": 143,
        "exec sh -c 'exit 3'": 3,
        "false\ntrue": 1,
        "false | true": 1,
    }
    exits = {script: run(workspace, script).exit for script in scripts}
    assert {script: exit.code for script, exit in exits.items()} == scripts
    assert not any(exit.timed_out for exit in exits.values())


def test_a_syntax_error_is_the_commands_failure(rig):
    workspace = rig.device.workspace("syntax")
    for script in ("echo 'open", "}", "true\nif then"):
        ran = run(workspace, script)
        assert ran.exit.code in (1, 2)
        assert ran.stderr
    assert run(workspace, "echo well").stdout == b"well\n"


def test_streams_stay_apart_and_binary(rig):
    data = bytes(range(256)) * 300 + b"\r\n~no newline at the end~"
    (rig.folder / "data").write_bytes(data)
    workspace = rig.device.workspace("binary")
    workspace.push([Push(rig.folder / "data", "data")])
    ran = run(workspace, "cat data; cat data data >&2; [ ! -t 1 ]; [ ! -t 2 ]")
    assert (ran.exit.code, ran.stdout, ran.stderr) == (0, data, data * 2)


def test_200_mb_on_both_streams_arrive_whole(rig):
    push, times = rig.file("block", 1_000_000), 200
    workspace = rig.device.workspace("flood")
    workspace.push([push])
    stdout, stderr = hashlib.sha1(), hashlib.sha1()
    cat = "cat" + " block" * times
    exit = workspace.run(f"{cat} >&2 & {cat}; wait", {}, 250, stdout.update, stderr.update)
    expected = hashlib.sha1(push.source.read_bytes() * times).digest()
    assert (exit.code, stdout.digest(), stderr.digest()) == (0, expected, expected)


def test_stdin_is_empty(rig):
    ran = run(rig.device.workspace("stdin"), "cat\nread line || echo ended\necho last")
    assert ran.stdout == b"ended\nlast\n"


def test_any_value_reaches_the_command_as_it_is(rig):
    workspace = rig.device.workspace("\n".join(ODD_TEXTS))
    env = {f"V{index}": text for index, text in enumerate([*ODD_TEXTS, "", "x" * 70_000])}
    script = "\n".join(f'sh -c \'printf "%s|" "${name}"\'' for name in env)
    script += "".join(f"\nprintf '%s|' {quote(text)}" for text in ODD_TEXTS)
    ran = run(workspace, script, env)
    assert ran.stdout.decode() == "".join(f"{text}|" for text in [*env.values(), *ODD_TEXTS])
    assert workspace.entries() == []
    assert run(workspace, 'echo "${V0-unset}"').stdout == b"unset\n"


def test_a_case_may_set_the_path_of_commands_and_libraries(rig):
    env = {"PATH": "/nowhere", "LD_LIBRARY_PATH": "."}
    assert run(rig.device.workspace("path"), 'echo "$PATH"', env).stdout == b"/nowhere\n"


def test_a_name_that_no_shell_takes_is_refused(rig):
    with pytest.raises(CaseFault, match="A=B"):
        run(rig.device.workspace("env"), "true", {"A=B": "c"})


def test_only_the_host_inherits_the_environment_and_never_a_token(rig, monkeypatch):
    monkeypatch.setenv("INHERITED", "yes")
    monkeypatch.setenv("GITHUB_TOKEN", "ghs_0123456789")
    seen = run(rig.connected().workspace("env"), "env").stdout
    assert (b"INHERITED=yes" in seen) == (rig.kind == "host")
    assert b"ghs_" not in seen


def test_a_script_may_be_longer_than_an_argument(rig):
    script = "count=0\n" + "count=$((count + 1))\n" * 8000 + "echo $count"
    assert run(rig.device.workspace("long"), script).stdout == b"8000\n"


def escapers(sleep):
    return f"{sleep} & setsid {sleep} & (env -i {sleep} &); nohup {sleep} &"


def test_a_timeout_leaves_no_process(rig):
    workspace = rig.device.workspace("timeout")
    script = f"trap '' TERM HUP; echo so far | tee out; {escapers(rig.sleep)} "
    ran = run(workspace, f"{script} setsid env -i {rig.sleep}; :", timeout=0.5)
    assert (ran.exit.timed_out, ran.stdout) == (True, b"so far\n")
    assert ran.exit.seconds >= 0.5
    rig.await_sleepers(0)
    assert (pull_all(workspace, rig.folder / "pulled") / "out").read_text() == "so far\n"


def test_a_command_that_keeps_printing_times_out_too(rig):
    exit = rig.device.workspace("chatter").run("yes", {}, 0.2, len, len)
    assert exit.timed_out


def test_children_neither_outlive_nor_delay_a_command(rig):
    ran = run(rig.device.workspace("children"), f"{escapers(rig.sleep)} sleep 0.2; echo done")
    assert (ran.exit.code, ran.exit.timed_out, ran.stdout) == (0, False, b"done\n")
    rig.await_sleepers(0)


def test_a_sink_that_raises_ends_the_command_and_not_the_device(rig):
    def refuse(data):
        raise CaseFault("log-limit", "too much")

    workspace = rig.device.workspace("sink")
    with pytest.raises(CaseFault, match="too much"):
        workspace.run(f"{rig.sleep} & echo x; wait", {}, 60, refuse, refuse)
    rig.await_sleepers(0)
    assert run(workspace, "echo well").stdout == b"well\n"


def test_an_interrupt_ends_the_command_and_wakes_its_caller(rig):
    workspace = rig.device.workspace("interrupt")
    threading.Thread(target=lambda: (rig.await_sleepers(2), rig.device.interrupt())).start()
    with pytest.raises(Cancelled):
        run(workspace, f"setsid {rig.sleep} & {rig.sleep}")
    rig.await_sleepers(0)
    with pytest.raises(Cancelled):
        rig.device.shell("true")
    workspace.remove()
    rig.device.close()
    wait_until(lambda: not rig.leftovers(), "the device is clean")


@pytest.mark.parametrize("size", [20, 5_000, pytest.param(1_100_000, marks=pytest.mark.heavy)])
def test_files_of_any_name_go_there_and_back_with_their_modes(rig, size):
    source = rig.folder / "source"
    for index, name in enumerate(ODD_TEXTS[:8] if size > 10_000 else ODD_TEXTS[2:]):
        (source / name).mkdir(parents=True)
        (source / name / name).write_bytes(os.urandom(size))
        (source / name / name).chmod([0o644, 0o755, 0o600, 0o444][index % 4])
    (source / "empty folder").mkdir()
    (source / ".empty").touch()
    files = list(source.glob("*/*"))
    workspace = rig.device.workspace("names")
    workspace.push([Push(source, "-a/b c"), *(Push(file, file.name) for file in files)])
    pulled = pull_all(workspace, rig.folder / "pulled")
    assert tree_of(pulled / "-a/b c") == tree_of(source)
    loose = {name: file for name, file in tree_of(pulled).items() if not name.startswith("-a")}
    assert loose == {file.name: tree_of(file.parent)[file.name] for file in files}


def test_links_within_a_pushed_folder_stay_links_and_others_are_followed(rig):
    (source := rig.folder / "lib").mkdir()
    (source / "a.so.1").write_text("inside\n")
    (source / "a.so").symlink_to("a.so.1")
    (rig.folder / "blob").write_text("outside\n")
    (source / "model").symlink_to("../blob")
    workspace = rig.device.workspace("links")
    workspace.push([Push(source, ".")])
    ran = run(workspace, "[ -L a.so ]; [ ! -L model ]; cat a.so model")
    assert (ran.exit.code, ran.stdout) == (0, b"inside\noutside\n")


def test_a_pull_takes_nothing_from_outside_the_work_folder(rig):
    workspace = rig.device.workspace("escape")
    links = "ln -s d/f near; ln -s /bin/sh far; ln -s / root; ln -s .. up; ln -s no broken"
    run(workspace, f"mkdir d; echo hi >d/f; {links}; chmod 4755 d/f")
    kinds = {entry.path: entry.kind for entry in workspace.entries()}
    others = dict.fromkeys(["far", "root", "up", "broken"], "other")
    assert kinds == {"d": "dir", "d/f": "file", "near": "file"} | others
    pulled = pull_all(workspace, rig.folder / "pulled")
    assert tree_of(pulled) == {"d": None, "d/f": (0o755, b"hi\n"), "near": (0o755, b"hi\n")}
    assert not (pulled / "d/f").stat().st_mode & 0o4000
    with pytest.raises(CaseFault, match="outside the work folder"):
        workspace.pull([Entry("../script", "file", 1)], pulled)


def test_a_pull_past_the_limit_is_refused(rig, monkeypatch):
    monkeypatch.setattr(limits, "PULL_BYTES", 3)
    workspace = rig.device.workspace("limit")
    run(workspace, "echo four >out")
    with pytest.raises(CaseFault, match="past the limit"):
        pull_all(workspace, rig.folder / "pulled")
    assert not (rig.folder / "pulled/out").exists()


def test_a_command_that_rewrites_its_input_spoils_nothing(rig):
    pushes = [rig.file("model", 2_000_000), rig.file("input", 10)]
    original = {push.to: push.source.read_bytes() for push in pushes}
    first, second = rig.device.workspace("first"), rig.device.workspace("second")
    first.push(pushes)
    run(first, "echo spoiled 1<>model; echo spoiled >input; mkdir -p out/put")
    second.push(pushes)
    first.reset()
    for workspace in (first, second):
        pulled = pull_all(workspace, rig.folder / os.path.basename(workspace.path))
        assert {path.name: path.read_bytes() for path in pulled.iterdir()} == original
    assert {push.to: push.source.read_bytes() for push in pushes} == original


def test_what_a_command_locks_is_still_pulled_and_removed(rig):
    workspace = rig.device.workspace("locked")
    run(workspace, "mkdir d; echo hi >d/f; echo ho >g; chmod 0 d/f d g")
    pulled = pull_all(workspace, rig.folder / "pulled")
    assert (pulled / "d/f").read_text() + (pulled / "g").read_text() == "hi\nho\n"
    run(workspace, "chmod 0 d")
    workspace.remove()
    rig.device.close()
    wait_until(lambda: not rig.leftovers(), "the device is clean")


def test_a_command_may_remove_its_own_folder(rig):
    workspace = rig.device.workspace("gone")
    assert run(workspace, 'rmdir "$PWD"').exit.code == 0
    assert workspace.entries() == []


def test_a_kept_folder_outlasts_the_run_and_a_sweep(rig):
    workspace = rig.device.workspace("infer[model=a b]")
    run(workspace, "echo evidence >out")
    command = workspace.keep()
    workspace.remove()
    assert os.path.basename(workspace.path) in command
    if rig.kind != "container":  # which is gone by now, and leaves a copy
        rig.device.close()
        (later := rig.connected()).sweep()
        assert later.shell(f"cat {quote(workspace.path)}/out").stdout == b"evidence\n"


def test_a_sweep_spares_a_run_that_is_alive(rig):
    workspace = rig.device.workspace("alive")
    other = rig.connected()
    sweeper = threading.Thread(
        target=lambda: (
            rig.await_sleepers(1),
            other.sweep(),
            os.kill(*rig.sleepers(), 15),
        )
    )
    sweeper.start()
    ran = run(workspace, f"echo mine >out; {rig.sleep} || echo $?; cat out")
    sweeper.join()
    assert ran.stdout == b"143\nmine\n"


def test_housekeeping_scripts_give_their_code_and_both_streams(rig):
    reply = rig.device.shell("cd /; echo out; echo err >&2; cat; exit 3")
    assert (reply.code, reply.stdout, reply.stderr) == (3, b"out\n", b"err\n")
    assert rig.device.shell("echo 'open").code != 0
    assert rig.device.shell(f"[ -d {quote(rig.device.workdir)} ]").code == 0


def test_a_channel_talks_beside_other_work_until_it_ends(rig):
    channel = rig.device.channel('read word; echo "got $word"')
    assert channel.receive(0.05) is None
    assert run(rig.device.workspace("beside"), "true").exit.code == 0
    channel.send(b"it\n")
    heard = b""
    while not heard.endswith(b"\n"):
        heard += channel.receive(20)
    assert heard == b"got it\n"
    assert channel.receive(20) == b""
    channel.close()
