"""Cases whose right verdict is known: sound ones, and broken ones that look sound until the end."""

import json
import random

from tests.file_server import cut_after, status
from tests.support import write

LEDGER = "/tmp/ledger"
"""On each device, outside the disk that gets filled: the cases that ran to their end there."""
MODE, MARK, SICKNESS = "/tmp/mode", "/tmp/mark", "/tmp/sickness"
"""On each device: what `device_settings` change, what `setup` changes, and why all fails there."""
AT_REST = {MODE: "usual\n", MARK: "usual\n", SICKNESS: ""}
UNFETCHED = "unfetched"
"""The stage whose download fails for good."""
LOG_LINES = 3000
HURRIED_S = 3
STRAY = "sleep 86399"
"""Every case starts it and leaves it behind, for mlbench to end."""

_WORK = f"""
    [ "$(cat {MODE}) $(cat {MARK})" = "$WANTS $WANTS" ] && [ ! -s {SICKNESS} ] || exit 1
    {STRAY} >/dev/null 2>&1 &
    sleep 0.05
    cat weights input tiny >out
    seq {LOG_LINES}
    cat answer.json >result.json
    sleep 0.05
    echo "$STAGE" >>{LEDGER}
"""
_RIGHT_ANSWER = {"json": {"file": "result.json", "query": "top1", "equals": 7}}
# With nothing to pull, no later step can notice a device that was lost under the command.
_BARE = {"pull": [], "checks": []}

SOUND = {
    "plain": {},
    "bare": _BARE,
    "hurried": {"run": f"sleep 0.3\n{_WORK}", "timeout": HURRIED_S},
    "set-up": {
        "device_settings": {"files": {MODE: "tuned"}},
        "setup": f"echo tuned >{MARK}; sleep 0.1",
        "teardown": f"sleep 0.1; echo usual >{MARK}",
    },
    "repeated": {"repeat": 2},
    "careless": {"run": f"set +e\n{_WORK}"},  # exits with 0 although its writes fail
    "self-checking": {
        "run": f"set +e\n{_WORK}cat weights input tiny | cmp - out && echo PASS; true",
        "pull": [],
        "checks": [{"log": {"contains": "PASS"}}],
    },
}
LATE = {"late": {"needs": "waits"}}
"""Sound too. It runs after the last fault has come."""
BROKEN = {
    "exits": _BARE | {"run": f"{_WORK}exit 1"},
    "crashes": _BARE | {"run": f"{_WORK}kill -SEGV $$"},
    "hangs": _BARE | {"run": f"{_WORK}{STRAY}", "timeout": 1},
    "miscounts": {"run": f"{_WORK}echo '{{\"top1\": 8}}' >result.json"},
    "falls-back": {"run": f"{_WORK}echo to CPU >&2", "checks": [{"log": {"absent": "to CPU"}}]},
    "litters": {"run": f"{_WORK}touch core", "checks": [{"files": {"glob": "core", "count": 0}}]},
    # Of any two runs in a row on a device, one fails.
    "wavers": {"run": f'{_WORK}[ $(($(grep -cx "$STAGE" {LEDGER}) % 2)) = 1 ]', "repeat": 2},
}
CAUSES = dict.fromkeys(BROKEN, "check") | {
    "exits": "exit",
    "crashes": "signal",
    "hangs": "timeout",
    "wavers": "exit",
}


class Workload:
    """The files of one run, in `folder`."""

    def __init__(self, folder, seed, kinds):
        self.folder = folder
        self.kinds = {f"{kind}-{number}": kind for number, kind in enumerate(kinds)}
        """By the stage's name, which is also its case's id."""
        self.first_sound = next(name for name, kind in self.kinds.items() if kind == "plain")
        self._sources = {name: {"from": f"{name}.in"} for name in self.kinds}
        chance = random.Random(seed)
        (folder / "weights").write_bytes(chance.randbytes(1 << 18))
        (folder / "tiny").write_bytes(chance.randbytes(200))
        write(folder / "answer.json", json.dumps({"scores": [0.5] * 10_000, "top1": 7}))
        for name in self.kinds:
            (folder / f"{name}.in").write_bytes(chance.randbytes(chance.randrange(100_000)))

    def serve_inputs(self, server, wrong_digest):
        """Each comes whole in the end, but that of `UNFETCHED`."""
        troubles = [[], [cut_after(1000)], [status(503), cut_after(5000)]]
        for number, name in enumerate(self.kinds):
            data = (self.folder / f"{name}.in").read_bytes()
            self._sources[name] = server.offer(name, data, *troubles[number % 3])
        lost = server.offer(UNFETCHED, b"lost", *[status(404)] * (not wrong_digest))
        self._sources[UNFETCHED] = lost | ({"sha256": "0" * 64} if wrong_digest else {})

    def output_of(self, name):
        """What the case must pull."""
        if (SOUND | LATE)[self.kinds[name]].get("pull") == []:
            return b""
        parts = ("weights", f"{name}.in", "tiny")
        return b"".join((self.folder / part).read_bytes() for part in parts)

    def _stage(self, name, device):
        return {
            "device": device,
            "push": ["weights", "tiny", "answer.json", self._sources[name] | {"to": "input"}],
            "env": {"STAGE": name, "WANTS": "tuned" if self.kinds[name] == "set-up" else "usual"},
            "run": _WORK,
            "pull": ["out"],
            "checks": [_RIGHT_ANSWER],
        }

    def write_manifest(self):
        """The host has two cases. One needs a pulled file; one lasts until the last fault."""
        stages = {
            name: self._stage(name, {"labels": "pool"}) | (SOUND | LATE | BROKEN)[kind]
            for name, kind in self.kinds.items()
        }
        wait = "until [ -e ${{ root }}/all-injected ]; do sleep 0.25; done"
        stages["waits"] = {"run": f"{STRAY} >/dev/null 2>&1 &\n{wait}"}
        stages["follows"] = {
            "needs": self.first_sound,
            "run": "test -s ${{ needs." + self.first_sound + ".dir }}/out",
        }
        if lost := self._sources.get(UNFETCHED):
            stages[UNFETCHED] = {"device": {"labels": "pool"}, "push": lost, "run": "true"}
        self._write("mlbench.yml", stages)
        return list(stages)

    def write_next_manifest(self, devices):
        """One case on each device, with files that the first run may have left in its cache."""
        stages = {device: self._stage(self.first_sound, device) for device in devices}
        self._write("next.yml", stages | {"host": {"run": "true"}})

    def _write(self, name, stages):
        write(self.folder / name, json.dumps({"version": 1, "stages": stages}))
