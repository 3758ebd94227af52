"""Draws a manifest, the options of its runs, and what its commands and devices will do.

A new stage key is a row of FEATURES, a new behaviour of a command a row of ACTS, and a new lab
fault a row of FAULTS. `oracle.py` then says what it means.
"""

import itertools
import random
from dataclasses import dataclass, replace

from tests.file_server import sha256


@dataclass(frozen=True)
class Act:
    """What one run of a command does."""

    name: str
    code: int = 0
    says: str = ""
    latency: int | None = 5
    output: str | None = None
    """The value that it writes to out.txt, if not the case's usual one."""
    leaves_file: bool = True
    started: bool = True
    tests: str = ""
    """The feature that it matters to. A stage with that feature meets it more often."""


OK = Act("ok")
SICK = Act("exit-1", 1)
ACTS = [
    Act("slow", latency=900, tests="budget"),
    Act("slow", latency=900, tests="percentile"),
    Act("slow", latency=900, tests="exact"),
    Act("silent", latency=None, tests="paired"),
    Act("fallback", says="fallback to CPU", tests="log"),
    Act("on-cpu", says="Can't Find type=3 backend, use 0 instead", tests="accelerator"),
    Act("odd-output", output="7.5", tests="golden"),
    Act("no-file", leaves_file=False, tests="pull"),
    Act("hot", says="throttled", latency=900, tests="monitor"),
    Act("hot", says="throttled", latency=900, tests="heat"),
    Act("odd-output", output="7.5", tests="reading"),
    Act("odd-output", output="3.5", tests="golden"),
    Act("exit-1", 1, tests="expect-text"),
    Act("exit-3", 3, tests="ok-code"),
    Act("crash", 139),
    Act("timeout", 143),
    Act("skip", 77, tests="skip-code"),
    Act("not-found", 127, "sh: 1: ./runner: not found", started=False),
    Act("syntax", 3, 'sh: 1: Syntax error: "fi" unexpected', started=False),
    Act("no-library", 77, 'CANNOT LINK: library "libnn.so" not found', started=False),
]

FAULTS = [
    "push",
    "link",  # under the command, and not the device's doing
    "went-down",
    "ask",  # when the device is asked about its disk
    "list",
    "fetch",  # of the files that checks read
    "lease",
    "pull",
    "lacking",
]
SETUP_FAULTS = ["setup-fails", "setup-link"]
CANCELS = ["cancel-run", "cancel-pull"]

BUDGET = 10
LATENCY = {"latency_ms": {"pattern": r"avg (\d+) ms", "max": str(BUDGET)}}
GOLDEN = "golden/${{ env.CASE }}.txt"


def _paired(coin, stage):
    sides = {side: {"name": side} for side in ("base", "candidate")}
    pairs = {"max_pairs": stage.get("repeat", "1"), "warmup": coin.choice("01")}
    env = stage["env"] | {"VARIANT": "${{ variant.name }}"}
    return {"paired": sides | pairs, "metrics": LATENCY, "env": env}


def _percentile(coin, _):
    percentile = coin.choice(["25", "75", "100"])
    return {"metrics": {"latency_ms": LATENCY["latency_ms"] | {"percentile": percentile}}}


def _exact(_, stage):
    """In a paired stage it has no budget, so that the base alone judges it."""
    keys = LATENCY["latency_ms"] | {"exact": "true"}
    if "paired" in stage:
        del keys["max"]
    return {"metrics": {"latency_ms": keys}}


def _download(name):
    return lambda *_: {"push": {"url": "${{ env.SERVER }}" + name, "sha256": sha256(name.encode())}}


def _check(kind, keys):
    return lambda _, stage: {"checks": [*stage.get("checks", []), {kind: keys}]}


# name: (its chance, the keys that it adds to the stage so far)
FEATURES = {
    "retries": (0.3, lambda coin, _: {"retries": coin.choice("112")}),
    "repeat": (0.3, lambda coin, _: {"repeat": coin.choice("2234")}),
    "budget": (0.4, lambda *_: {"metrics": LATENCY}),
    "paired": (0.15, _paired),
    "percentile": (0.12, _percentile),
    "exact": (0.12, _exact),
    "log": (0.4, _check("log", {"absent": "fallback"})),
    "accelerator": (0.15, _check("fallback", {"runtime": "mnn"})),
    "golden": (0.2, _check("tensors", {"expected": GOLDEN, "actual": "out.txt"})),
    "pull": (0.3, lambda *_: {"pull": "kept.bin"}),
    "push": (0.1, lambda *_: {"push": "model"}),
    "download": (0.08, _download("served")),
    "no-download": (0.03, _download("absent")),
    # Like `replay`, it reads the device's files, and --update-expected does not put it off.
    "reading": (0.15, _check("json", {"file": "out.txt", "query": "@", "max": "5"})),
    "base": (0.2, lambda *_: {"checkout": "base"}),
    "cache": (0.15, lambda *_: {"cache": "true"}),
    "monitor": (0.15, lambda *_: {"monitors": "scripted-heat"}),
    "heat": (0.15, lambda *_: {"monitors": "heat"}),
    "setup": (0.25, lambda *_: {"setup": "up", "teardown": "down"}),
    "host": (0.1, lambda *_: {"run_on": "host"}),
    "device-values": (0.1, lambda *_: {"run": "play ${{ device.name }}"}),
    "ok-code": (0.25, lambda *_: {"ok_exit_codes": ["0", "3"]}),
    "skip-code": (0.35, lambda *_: {"skip_exit_code": "77"}),
    "expect": (0.15, lambda *_: {"expect_failure": "a known bug"}),
    "expect-text": (
        0.08,
        lambda *_: {"expect_failure": {"reason": "a bug", "contains": "code 1."}},
    ),
    "skip": (0.04, lambda *_: {"skip": "not today"}),
    "absent": (0.02, lambda *_: {"device": {"labels": "absent"}}),
    "optional": (0.02, lambda *_: {"device": {"labels": "absent", "optional": "true"}}),
}
_NEVER_STORED = ("repeat", "budget", "paired", "percentile", "monitor", "heat")
_NOT_WITH_EACH = ("golden", "skip", "absent", "optional", "cache", "base")


@dataclass(frozen=True)
class Case:
    name: str
    """Also its folder."""
    id: str
    stage: dict
    features: frozenset
    needs: tuple
    habit: Act
    """What it mostly does when it misbehaves."""
    misbehaves: float
    output: str
    """What it usually writes. Its golden file starts as 1.5."""
    pairs_with_base: bool = False
    """The base of its pairs is the base revision."""
    lacks_base: bool = False
    """In the run at hand, a build of the base that it needs is broken."""

    only_device: str = ""
    """Its own, under `each: device`."""
    is_needed: bool = True

    @property
    def builds_base(self):
        return "base" in self.features and "paired" not in self.features and self.is_needed

    def number(self, key, default):
        return int(self.stage.get(key, default))


@dataclass(frozen=True)
class Script:
    seed: int
    cases: dict
    manifest: dict
    devices: list
    odd_model: str
    """The device, if any, that is of another model than the rest."""
    sick: str
    """The device, if any, on which every command fails."""
    teardown_fails: bool
    on_this_machine: bool
    faulty: float
    cancels: bool
    fail_fast: bool
    update_expected: bool
    shards: int
    loses_a_shard: bool
    reruns: int
    earlier_as: str
    """The option through which the run is given an earlier one, if any."""
    earlier: dict
    """The status of each case there, by id."""

    def model_of(self, device):
        return "Odd" if device == self.odd_model else "Usual"


def draw(seed):
    coin, stages, cases = random.Random(seed), {}, {}
    devices = [f"device{number}" for number in range(coin.choice([1, 1, 2, 2, 2, 3]))]
    shards, faulty = 2 if coin.random() < 0.08 else 1, coin.choice([0, 0.2, 0.6])
    for name in "abc"[: coin.choice([1, 1, 1, 1, 2, 2, 3])]:
        cells = ["1", "2"] if coin.random() < 0.15 else []
        own = name + "-${{ matrix.n }}" * bool(cells)
        stage = {"run": "play", "device": {"labels": "pool"}, "env": {"CASE": own}}
        features = [key for key, (chance, _) in FEATURES.items() if coin.random() < chance]
        if "cache" in features and "golden" not in features and coin.random() < 0.6:
            features.append("golden")  # the one check whose verdict on a hit can change
            features = [key for key in features if key not in _NEVER_STORED or coin.random() < 0.3]
        elif "golden" in features and coin.random() < 0.6:
            features = ["repeat", *features]  # whose runs may disagree on what to write
        for key in features:
            stage |= FEATURES[key][1](coin, stage)
        plain = shards == 1 and not cells and {*features}.isdisjoint(_NOT_WITH_EACH)
        each = devices if plain and coin.random() < 0.15 else []
        if each:
            stage |= {"device": {"labels": "pool", "each": "device"}}
        outputs = ["1.5"] * (4 if "cache" in features else 1) + ["2.5"]  # a hit needs a pass
        needs = [earlier for earlier in stages if coin.random() < 0.6]
        stages[name] = stage | {"needs": needs} | ({"matrix": {"n": cells}} if cells else {})
        for cell, device in itertools.product(cells or [""], each or [""]):
            needed = tuple(
                key
                for key in cases
                if key[0] in needs and (not cell or key[2:] not in {"1", "2"} - {cell})  # on `n`
            )
            key, case_id = (f"{name}-{cell}", f"{name}[n={cell}]") if cell else (name, name)
            if device:
                key, case_id = f"{name}-{device}", f"{name}@{device}"
            [habit] = coin.choices(ACTS, [8 if act.tests in features else 1 for act in ACTS])
            habits = habit, coin.choice([0, 0.2, 0.5, 0.9]), coin.choice(outputs)
            has_base = "base" in features or any(cases[each].builds_base for each in needed)
            pairs = "paired" in features and has_base
            cases[key] = Case(
                key, case_id, stage, frozenset(features), needed, *habits, pairs, only_device=device
            )
    wanted = {name for stage in stages.values() for name in stage["needs"]}
    cases = {key: replace(case, is_needed=key[0] in wanted) for key, case in cases.items()}
    drawn = {key for case in cases.values() for key in case.features}
    return Script(
        seed=seed,
        cases=cases,
        manifest={"version": "1", "stages": stages},
        devices=devices,
        odd_model=coin.choice(devices) if coin.random() < 0.2 else "",
        sick=coin.choice(devices) if coin.random() < 0.2 else "",
        teardown_fails=not faulty and coin.random() < 0.2,
        on_this_machine=coin.random() < 0.4,
        faulty=faulty,
        cancels=coin.random() < 0.1,
        fail_fast=coin.random() < 0.1,
        update_expected="golden" in drawn and coin.random() < (0.3 if "cache" in drawn else 0.7),
        shards=shards,
        loses_a_shard=coin.random() < 0.2,
        reruns=coin.choice([0] * 8 + [1, 2]),
        earlier_as=coin.choice(["baseline", "history", "", "", "", ""]),
        earlier={
            case.id: coin.choice(["passed", "failed", "error", "skipped"])
            for case in cases.values()
            if coin.random() < 0.9
        },
    )


def next_setup_fault(script, *position):
    coin = random.Random(repr((script.seed, *position)))
    return coin.choice(SETUP_FAULTS) if coin.random() < script.faulty / 2 else ""


def next_play(script, case, *position):
    """The act and the fault of one run, the same whichever thread asks first."""
    coin = random.Random(repr((script.seed, case.name, *position)))
    act = (
        coin.choice([case.habit] * 2 + [coin.choice(ACTS)])
        if coin.random() < case.misbehaves
        else OK
    )
    if script.cancels and coin.random() < 0.3:
        return act, "cancel-pull" if "pull" in case.features else "cancel-run"
    faults = ["push"] if "push" in position else FAULTS + ["pull"] * 3 * ("pull" in case.features)
    return act, coin.choice(faults) if coin.random() < script.faulty else ""
