"""The devices of a running `scripts/lab`, and the faults that can be done to them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

BOARDS = {"openssh": 2201, "dropbear": 2202}
ADB_PORT = 5037
DAEMONS = {"adbd", "sshd", "dropbear"}


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def _run(*command, check=True):
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert not (check and done.returncode), f"{words}: {done.stderr}"
    return done.stdout


def _listening(port):
    return bool(_run("ss", "-Hltn", f"sport = :{port}"))


def _signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Lab:
    """Devices go by name: phone1, phone2, ..., openssh and dropbear."""

    def __init__(self):
        self.folder = Path(os.environ["LAB_RUN"])
        self.phones = [f"phone{n + 1}" for n in range(len(os.environ["LAB_SERIALS"].split()))]
        self.names = [*self.phones, *BOARDS]
        self.key = Path(os.environ["LAB_SSH_KEY"])
        self.known_hosts = Path(os.environ["LAB_KNOWN_HOSTS"])
        self.ssh_config = Path(os.environ["LAB_SSH_CONFIG"])
        self._originals = {}
        self._disturbed = set()
        self._cut = set()
        self._slowed = set()
        self._stalled = {}

    def port(self, name):
        return BOARDS.get(name) or 6000 + int(name.removeprefix("phone"))

    def serial(self, name):
        return f"127.0.0.1:{self.port(name)}"

    def entry(self, name, **more):
        """The device's entry in a lab file."""
        if name not in BOARDS:
            return {"kind": "adb", "serial": self.serial(name)} | more
        login = {"user": "root", "key": str(self.key), "known_hosts": str(self.known_hosts)}
        return {"kind": "ssh", "host": "127.0.0.1", "port": self.port(name)} | login | more

    def write_file(self, path, *names, **entries):
        """Writes a lab file with these devices, and with further entries by name."""
        devices = {name: self.entry(name) for name in names} | entries
        path.write_text(json.dumps({"version": 1, "devices": devices}, indent=1))
        return path

    def root(self, name):
        """The device's `/`, as the host sees it."""
        return self.folder / name / "root"

    def storage(self, name):
        return self.root(name) / ("root" if name in BOARDS else "data")

    def workdir(self, name):
        """Where mlbench's files are by default, as the host sees it."""
        return self.storage(name) / (".mlbench" if name in BOARDS else "local/tmp/mlbench")

    def put(self, name, path, text):
        """Writes a file on the device until `restore`, such as /stand-ins/dumpsys-battery."""
        file = self.root(name) / path.lstrip("/")
        self._originals.setdefault(file, file.read_bytes() if file.exists() else None)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def set_properties(self, name, properties):
        """Changes what `getprop` says, such as ro.product.model."""
        lines = (self.root(name) / "system/build.prop").read_text().splitlines()
        merged = dict(line.split("=", 1) for line in lines) | properties
        self.put(name, "/system/build.prop", "".join(f"{k}={v}\n" for k, v in merged.items()))

    def _processes(self, name):
        """The name and command line of each live process in the device's PID namespace."""
        own = os.readlink(
            f"/proc/{int((self.folder / name / 'pid').read_text())}/ns/pid_for_children"
        )
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(folder / "ns/pid") == own:
                    words = (folder / "cmdline").read_text(errors="replace").replace("\0", " ")
                    if words:
                        found[int(folder.name)] = ((folder / "comm").read_text().strip(), words)
        return found

    def processes(self, name):
        """The command lines of all that runs on the device, but for its init and daemons."""
        return [
            words.strip()
            for program, words in self._processes(name).values()
            if program not in DAEMONS and words.split()[-1] not in ("/init", "/run/start")
        ]

    def shell(self, name, script):
        """Runs a script on the device as a person would, without mlbench."""
        if name in BOARDS:
            return _run("ssh", "-F", self.ssh_config, name, script)
        return _run("adb", "-s", self.serial(name), "shell", script)

    def daemon_pids(self, name):
        """The daemon and the children that serve its connections."""
        return [pid for pid, (program, _) in self._processes(name).items() if program in DAEMONS]

    def freeze(self, name):
        self._disturbed.add(name)
        _signal(stopped := self.daemon_pids(name), signal.SIGSTOP)
        # A child of the daemon may have turned into a shell since we looked.
        _signal(set(stopped) - set(self.daemon_pids(name)), signal.SIGCONT)

    def thaw(self, name):
        _signal(self.daemon_pids(name), signal.SIGCONT)

    def stall(self, name):
        """Stops every process of the device, as a suspend does."""
        stopped = self._stalled.setdefault(name, set())
        while (
            fresh := {p for p, (_, w) in self._processes(name).items() if "/init" not in w}
            - stopped
        ):
            _signal(fresh, signal.SIGSTOP)
            stopped |= fresh

    def resume(self, name):
        _signal(self._stalled.pop(name, ()), signal.SIGCONT)

    def stop(self, name):
        """Kills the daemon. What it started lives on."""
        self._disturbed.add(name)
        wait_until(lambda: not self._kill(self.daemon_pids(name)), f"{name} has stopped")

    def power_off(self, name, sparing="/init"):
        """Kills every process of the device at once, so that none can tidy up."""
        everything = self._processes(name).items()
        pids = [
            pid for pid, (_, words) in everything if "/init" not in words and sparing not in words
        ]
        _signal(pids, signal.SIGSTOP)
        _signal(pids, signal.SIGKILL)
        self.stop(name)

    @staticmethod
    def _kill(pids):
        _signal(pids, signal.SIGKILL)
        return pids

    def start(self, name):
        if not self.daemon_pids(name):
            (self.root(name) / "run/start").write_text("")
        wait_until(lambda: _listening(self.port(name)), f"{name} listens")
        if name not in BOARDS:
            wait_until(lambda: self._plug_in(self.serial(name)), f"{name} is online")

    def restart(self, name):
        self.stop(name)
        self.start(name)

    @staticmethod
    def _plug_in(serial):
        if _run("adb", "-s", serial, "get-state", check=False).strip() == "device":
            return True
        _run("adb", "disconnect", serial, check=False)
        _run("adb", "connect", serial, check=False)
        return False

    def stop_adb_server(self):
        self._disturbed.update(self.phones)
        _run("adb", "kill-server", check=False)

    def restart_adb_server(self):
        """The phones come back by themselves, as they would on USB."""
        self.stop_adb_server()
        _run("adb", "start-server", check=False)
        for name in self.phones:
            if name not in self._cut:
                _run("adb", "connect", self.serial(name), check=False)

    def _rules(self, action, name):
        for side in ("sport", "dport"):
            _run(*f"ip rule {action} pref 1 ipproto tcp {side} {self.port(name)} blackhole".split())

    def cut(self, name):
        """Drops the device's packets without a word to either end."""
        if "0:" in _run("ip", "rule", "list", "pref", 0):  # loopback's rule must come after ours
            _run("ip", "rule", "add", "pref", 2, "lookup", "local")
            _run("ip", "rule", "del", "pref", 0)
        if name not in self._cut:
            self._cut.add(name)
            self._disturbed.add(name)
            self._rules("add", name)

    def mend(self, name):
        if name in self._cut:
            self._cut.remove(name)
            self._rules("del", name)

    def slow_down(self, name, rate):
        """Holds each direction of the device's link to so many bytes a second."""
        if not self._slowed:
            _run(*["tc", "qdisc", "replace", "dev", "lo", "root", "handle", "1:", "htb"])
        self._slowed.add(name)
        for side, number in (("sport", self.port(name)), ("dport", self.port(name) + 1000)):
            _run(
                *f"tc class replace dev lo parent 1: classid 1:{number} htb rate {rate}bps".split()
            )
            match = f"u32 match ip {side} {self.port(name)} 0xffff flowid 1:{number}"
            _run(*f"tc filter add dev lo parent 1: {match}".split())

    def speed_up(self, _name=None):
        """All links at once."""
        if self._slowed:
            self._slowed.clear()
            _run(*["tc", "qdisc", "del", "dev", "lo", "root"])

    def corrupt_cache(self, name):
        """Zeroes each cached file, as a power cut does whose data never reached the disk."""
        for blob in self.workdir(name).glob("cache/*"):
            with contextlib.suppress(OSError), blob.open("r+b") as file:
                file.write(bytes(blob.stat().st_size))

    def _remount(self, name, option):
        """Says whether it could: not while a file is open for writing, or more is in use."""
        self._disturbed.add(name)
        command = ["mount", "-o", f"remount,{option}", self.storage(name)]
        return subprocess.run(command, capture_output=True).returncode == 0

    def make_read_only(self, name):
        wait_until(lambda: self._remount(name, "ro"), f"{name} is read-only")

    def use_up_inodes(self, name, free=0):
        def in_use():
            state = os.statvfs(self.storage(name))
            return state.f_files - state.f_ffree

        wait_until(lambda: self._remount(name, f"nr_inodes={in_use() + free}"), "none is left")

    def fill(self, name, free=0):
        """Shrinks the device's storage until only `free` bytes are left."""
        self._disturbed.add(name)

        def shrunk():  # refused if the device wrote more meanwhile
            size = max(shutil.disk_usage(self.storage(name)).used + free, 1)
            _run("mount", "-o", f"remount,size={size}", self.storage(name), check=False)
            return shutil.disk_usage(self.storage(name)).total < size + 4096

        wait_until(shrunk, f"{name} is full")

    def unfill(self, name):
        """Mends every fault of its storage."""
        _run("mount", "-o", "remount,rw,size=4g,nr_inodes=1m", self.storage(name))

    def wipe(self, name):
        """Ends what a test left running, and removes mlbench's folder."""
        if self.processes(name):
            self.power_off(name)
            self.start(name)
        shutil.rmtree(self.workdir(name), ignore_errors=True)

    def restore(self):
        """Undoes every fault and every `put`."""
        for file, content in self._originals.items():
            file.unlink(missing_ok=True) if content is None else file.write_bytes(content)
        reconfigured = any(file.name == "sshd_config" for file in self._originals)
        self._originals.clear()
        if reconfigured:
            self.stop("openssh")
        self.speed_up()
        for name in list(self._stalled):
            self.resume(name)
        for name in self._disturbed:
            self.mend(name)
            self.unfill(name)
            self.thaw(name)
            self.start(name)
        self._disturbed.clear()
