import contextlib
import errno
import json
import os
import socket
import subprocess
import sys
import threading

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.ssh.spec import SshSpec

from tests.lab.control import wait_until
from tests.lab.rig.devices import on, run
from tests.support import MLBENCH, write

RELAY = """
import os, select, socket, sys
peer = socket.create_connection((sys.argv[1], sys.argv[2]))
while data := os.read(ready := select.select([0, peer.fileno()], [], [])[0][0], 65536):
    os.write(1 if ready else peer.fileno(), data)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    (tmp_path / ".ssh").mkdir()
    return tmp_path


def hostname(home, **entry):
    with contextlib.closing(SshSpec(**entry).create("board", home)) as device:
        device.connect()
        return device.shell("uname -n").stdout.decode().strip()


def refusal(home, **entry):
    with pytest.raises(LabFault) as caught:
        hostname(home, **entry)
    assert caught.value.remedy
    return caught.value.code, caught.value.transient


def keygen(*words):
    subprocess.run(["ssh-keygen", "-q", *map(str, words)], check=True, capture_output=True)


def authorize(lab, key):
    for name in ("openssh", "dropbear"):
        lab.put(name, "/root/.ssh/authorized_keys", key.with_suffix(".pub").read_text())


def test_the_users_configuration_is_followed_through_include_and_proxyjump(lab, home):
    write(home / ".ssh/hosts/lab", lab.ssh_config.read_text())
    write(
        home / ".ssh/config",
        """
        Host inner
          Port 2202
          ProxyJump root@openssh:2201,openssh
        Match all
        Include hosts/*
        """,
    )
    assert hostname(home, host="inner") == "dropbear"
    assert hostname(home, host="dropbear", port=2201) == "openssh"
    lab.stop("openssh")
    assert refusal(home, host="inner") == ("refused", True)


def test_a_proxy_command_in_another_configuration_is_used(lab, home):
    relay = write(home / "relay.py", RELAY)
    proxied = f"Host far\n  ProxyCommand {sys.executable} {relay} %h 2202\n  Port 9\n"
    write(home / "other", f"{proxied}  HostKeyAlias [127.0.0.1]:2202\n{lab.ssh_config.read_text()}")
    assert hostname(home, host="far", config="other") == "dropbear"


def test_a_proxy_command_gets_the_port_and_user_of_the_lab_file(lab, home):
    relay = write(home / "relay.py", RELAY)
    command = f"""sh -c '[ %r@%n%% = root@far%% ] && exec {sys.executable} {relay} %h %p'"""
    settings = f"ProxyCommand {command}\nProxyJump unused\nPort 9 # the default\nUser other\n"
    write(home / ".ssh/config", f"Host far # a board\n{settings}{lab.ssh_config.read_text()}")
    assert hostname(home, host="far", port=2202, user="root") == "dropbear"


def test_a_configuration_cannot_turn_the_host_key_check_off(lab, home):
    write(home / ".ssh/config", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null # boards")
    with pytest.raises(LabFault, match=r">> \S+/\.ssh/known_hosts"):
        hostname(home, **lab.entry("openssh", known_hosts=None))


@pytest.mark.parametrize("name", ["openssh", "dropbear"])
def test_the_next_key_is_tried_after_one_that_is_refused(lab, home, name):
    keygen("-t", "ed25519", "-N", "", "-f", home / "wrong")
    write(home / ".ssh/config", f"IdentityFile ~/wrong\n{lab.ssh_config.read_text()}")
    assert hostname(home, host=name) == name


@pytest.mark.parametrize("kind", [["-t", "ecdsa"], ["-t", "rsa", "-b", "2048", "-m", "PEM"]])
def test_keys_of_each_kind_log_in_by_name_or_from_their_usual_place(lab, home, kind):
    keygen(*kind, "-N", "", "-f", key := home / f".ssh/id_{kind[1]}")
    authorize(lab, key)
    assert hostname(home, **lab.entry("dropbear", key=f"~/.ssh/{key.name}")) == "dropbear"
    assert hostname(home, **lab.entry("openssh", key=None)) == "openssh"


def test_a_key_with_a_passphrase_is_taken_from_the_agent(lab, home, monkeypatch):
    keygen("-t", "ed25519", "-N", "", "-f", key := home / "key")
    authorize(lab, key)
    agent_socket = lab.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", agent_socket], stdout=subprocess.PIPE) as agent:
        try:
            wait_until(agent_socket.exists, "the agent listens")
            env = os.environ | {"SSH_AUTH_SOCK": str(agent_socket)}
            subprocess.run(["ssh-add", "-q", key], check=True, env=env)
            keygen("-p", "-a", 1, "-P", "", "-N", "passphrase", "-f", key)
            assert refusal(home, **lab.entry("openssh", key="key")) == ("auth-failed", False)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(agent_socket))
            assert hostname(home, **lab.entry("openssh", key="key")) == "openssh"
            assert hostname(home, **lab.entry("dropbear", key=None)) == "dropbear"
        finally:
            agent.terminate()


@pytest.mark.parametrize("name", ["openssh", "dropbear"])
def test_a_wrong_key_or_user_is_not_worth_a_retry(lab, home, name):
    keygen("-t", "ed25519", "-N", "", "-f", home / "wrong")
    assert refusal(home, **lab.entry(name, key="wrong")) == ("auth-failed", False)
    assert refusal(home, **lab.entry(name, user="nobody")) == ("auth-failed", False)
    assert refusal(home, **lab.entry(name, key="absent")) == ("ssh-config", False)
    assert refusal(home, **lab.entry(name, key=str(lab.known_hosts))) == ("ssh-config", False)


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (None, "unknown-host-key"),
        ("127.0.0.1 {right}", "unknown-host-key"),
        ("*,![127.0.0.1]:2201 {right}", "unknown-host-key"),
        ("[127.0.0.1]:2201 {wrong}", "changed-host-key"),
        ("[127.0.0.1]:2201 {right}\n@revoked * {right}", "changed-host-key"),
    ],
)
def test_a_host_key_that_is_not_on_file_is_refused(lab, home, lines, code):
    right, wrong = (line.split(" ", 1)[1] for line in lab.known_hosts.read_text().splitlines())
    if lines:
        write(home / "known", lines.format(right=right, wrong=wrong))
    assert refusal(home, **lab.entry("openssh", known_hosts="known")) == (code, False)


def test_known_hosts_may_be_hashed_use_patterns_or_hold_rubbish(lab, home):
    known = write(home / ".ssh/known_hosts", lab.known_hosts.read_text())
    keygen("-H", "-f", known)
    assert hostname(home, **lab.entry("openssh", known_hosts=None)) == "openssh"
    patterns = lab.known_hosts.read_text().replace("0.0.1]", "*]")
    known.write_text(f"rubbish\n|1|bad x y\n{patterns}", encoding="utf-16", newline="\r\n")
    assert hostname(home, **lab.entry("dropbear", known_hosts=None)) == "dropbear"


def test_a_runner_without_openssh_still_reads_its_configuration_and_checks_keys(
    lab, home, monkeypatch
):
    write(home / ".ssh/far.conf", "Host far\n Port 2202  # the second board\n ProxyJump openssh\n")
    write(home / ".ssh/config", f"Include *.conf\n{lab.ssh_config.read_text()}")
    known = write(home / "known", lab.known_hosts.read_text())
    keygen("-H", "-f", known)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert hostname(home, host="far") == "dropbear"
        assert hostname(home, host="openssh", known_hosts="known") == "openssh"
        key = lab.known_hosts.read_text().splitlines()[0].split(" ", 1)[1]
        known.write_text(f"{known.read_text()}@revoked * {key}\n")
        assert refusal(home, host="openssh", known_hosts="known") == ("changed-host-key", False)


def test_a_configuration_may_be_utf_16_and_hold_keys_of_other_systems(lab, home):
    text = f"UseKeychain yes\n{lab.ssh_config.read_text()}"
    (home / ".ssh/config").write_text(text, encoding="utf-16", newline="\r\n")
    assert hostname(home, host="dropbear") == "dropbear"


def test_a_board_that_is_off_or_still_starting_is_worth_a_retry(home):
    with socket.socket() as board:
        board.bind(("127.0.0.1", 0))
        entry = {"host": "127.0.0.1", "port": board.getsockname()[1]}
        assert refusal(home, **entry) == ("refused", True)
        board.listen()
        threading.Thread(target=lambda: board.accept()[0].close()).start()
        assert refusal(home, **entry) == ("unreachable", True)


@pytest.mark.parametrize("text", ["Port many", "nonsense", "Include ~/.ssh/config", "ProxyJump x"])
def test_a_broken_configuration_is_named(home, text):
    write(home / ".ssh/config", f"HostName 127.0.0.1\n{text}")
    with pytest.raises(LabFault, match=r"\.ssh/config") as caught:
        hostname(home, host="board")
    assert (caught.value.code, caught.value.transient) == ("ssh-config", False)


@on("openssh")
@pytest.mark.parametrize("setting", ["MaxSessions 1", "MaxSessions 2", "RekeyLimit 256K"])
def test_a_strict_server_with_a_talkative_login_can_be_used(rig, setting):
    config = (rig.lab.root("openssh") / "etc/sshd_config").read_text()
    greeting = 'ForceCommand echo Welcome; echo mail >&2; eval "$SSH_ORIGINAL_COMMAND"'
    rig.lab.put("openssh", "/etc/sshd_config", f"{config}{setting}\n{greeting}\n")
    rig.lab.restart("openssh")
    rig.device.connect()
    channel = rig.device.channel("cat")
    workspace = rig.device.workspace("strict")
    workspace.push([rig.file(name, 1_000_000) for name in "abc"])
    ran = run(workspace, f"cat a; {rig.sleep}", timeout=0.5)
    assert ran.exit.timed_out
    assert (ran.stdout, ran.stderr) == ((rig.folder / "a").read_bytes(), b"")
    channel.send(b"still here")
    assert channel.receive(20) == b"still here"


def test_a_user_without_a_name_reaches_a_board(lab, home):
    """As under `docker run --user`."""
    write(home / "lab.yml", json.dumps({"version": 1, "devices": {"b": lab.entry("openssh")}}))
    write(home / "mlbench.yml", "version: 1\nstages: {s: {device: b, run: 'true'}}")
    nameless = ["unshare", "--map-user=4242", "env", "-u", "USER", "-u", "LOGNAME"]
    command = [*nameless, *MLBENCH, "run", "--lab=lab.yml"]
    done = subprocess.run(command, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_no_route_on_macos_names_the_local_network_permission(home, monkeypatch, platform):
    def no_route(*_):
        raise OSError(errno.EHOSTUNREACH, "No route to host")

    monkeypatch.setattr(socket, "create_connection", no_route)
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(LabFault) as caught:
        hostname(home, host="127.0.0.1", user="root")
    assert ("Local Network" in caught.value.remedy) == (platform == "darwin")
