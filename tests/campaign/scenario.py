"""What a seed decides: the devices, the cases, and which faults come when."""

import random
from dataclasses import dataclass, replace

from tests.campaign.workload import BROKEN, HURRIED_S, SOUND

DAEMON_KILLED = "daemon killed"
DAEMON_FROZEN = "daemon frozen"
ADB_RESTARTED = "adb server restarted"
LINK_CUT = "link cut"
DISK_FULL = "disk full"
DEVICE_STALLED = "device stalled"
LINK_SLOW = "link slow"
READ_ONLY = "storage read-only"
NO_INODES = "inodes used up"
CACHE_CORRUPTED = "cache corrupted"
AGENT_PAUSED = "agent paused"
RUNNER_DISK_FULL = "runner's disk full"
RUNNER_LIMITED = "runner out of descriptors"
AGENT_CANCELLED = "agent cancelled"
AGENT_KILLED = "agent killed"
PHONE_SICK = "phone sick"
"""It follows the other faults of every tenth run."""
DOWNLOAD_FAILS = "download fails"
"""In every fourth run the inputs come from a shaky server, and one case's never comes."""

OUTAGES = (DAEMON_KILLED, DAEMON_FROZEN, LINK_CUT, DEVICE_STALLED)
STORAGE_FAULTS = (DISK_FULL, READ_ONLY, NO_INODES)
LAB_FAULTS = (*OUTAGES, *STORAGE_FAULTS, ADB_RESTARTED, LINK_SLOW, CACHE_CORRUPTED)
RUNNER_FAULTS = (RUNNER_DISK_FULL, RUNNER_LIMITED)
"""No other device can make up for these."""
AGENT_FAULTS = (AGENT_CANCELLED, AGENT_KILLED)
FAULTS = (*LAB_FAULTS, AGENT_PAUSED, *RUNNER_FAULTS, *AGENT_FAULTS)
_MAY_STAY = (*OUTAGES, *STORAGE_FAULTS)
_PAUSES = (DEVICE_STALLED, AGENT_PAUSED)

_PHONES = ("phone1", "phone2")
_BOARDS = ("openssh", "dropbear")
_SOUND_CASES = 9


@dataclass(frozen=True)
class Fault:
    kind: str
    after_cases: int
    delay_s: float
    """It comes this long after so many cases have a result."""
    lasts_s: float | None
    """None for one that outlasts the run."""
    harsh: bool
    """A power cut rather than a dead daemon, not a byte free, SIGTERM rather than SIGINT."""

    def __str__(self):
        timed = self.kind not in (ADB_RESTARTED, CACHE_CORRUPTED, DOWNLOAD_FAILS, *AGENT_FAULTS)
        length = " for good" if self.lasts_s is None else f" for {self.lasts_s:.1f} s"
        return f"{self.kind}{length * timed} ({self.after_cases} cases + {self.delay_s:.2f} s)"


@dataclass(frozen=True)
class Scenario:
    seed: int
    devices: tuple[str, ...]
    victims: tuple[str, ...]
    """Those that the faults hit. A restart of the adb server hits every phone."""
    stages: tuple[str, ...]
    """A kind of case from the workload for each stage, in order."""
    faults: tuple[Fault, ...]

    @property
    def has_healthy_twin(self):
        return len(self.victims) < len(self.devices)

    def __str__(self):
        where = f"{' and '.join(self.victims)} of {' and '.join(self.devices)}"
        return f"seed {self.seed}, on {where}: {', '.join(map(str, self.faults))}"


def scenario_of(seed):
    """Of 30 seeds in a row, one has each fault on a phone, and one each that fits on a board.

    In every second such round, the last fault may stay: a silent one then costs 20 s or more.
    """
    chance = random.Random(seed)
    main = FAULTS[seed % len(FAULTS)]
    on_phone = seed % 2 == 0 or main == ADB_RESTARTED
    victim = chance.choice(_PHONES if on_phone else _BOARDS)
    twin = chance.choice([name for name in (*_PHONES, *_BOARDS) if name != victim])
    devices, victims = chance.choices(
        [((victim, twin), (victim,)), ((victim, twin), (victim, twin)), ((victim,), (victim,))],
        weights=[6, 1, 1],
    )[0]
    stages = [*SOUND, *chance.choices(list(SOUND), k=_SOUND_CASES - len(SOUND))]
    stages += chance.sample(list(BROKEN), k=chance.choice([0, 4, 4]))
    chance.shuffle(stages)
    kinds = _kinds(chance, main, devices, victims)
    moments = sorted(chance.randrange(len(stages) - 3) for _ in kinds)
    faults = []
    for index, (kind, moment) in enumerate(zip(kinds, moments, strict=True)):
        is_last = set(kinds[index + 1 :]) <= set(AGENT_FAULTS)
        lasts = is_last and kind in _MAY_STAY and seed // (2 * len(FAULTS)) % 2 == 1
        seconds, delay = chance.uniform(0, 2), chance.uniform(0, 0.3)
        seconds += HURRIED_S * (kind in _PAUSES)  # long enough to use up a timeout
        faults.append(Fault(kind, moment, delay, None if lasts else seconds, chance.random() < 0.5))
    scenario = Scenario(seed, devices, victims, tuple(stages), tuple(faults))
    scenario = scenario if seed % 10 else _with_sick_phone(scenario)
    download = Fault(DOWNLOAD_FAILS, 0, 0, 0, harsh=seed % 8 == 2)
    return replace(scenario, faults=(download, *scenario.faults)) if seed % 4 == 2 else scenario


def _with_sick_phone(scenario):
    """It takes a phone of the same model, and failures that are not real, to show that one is."""
    sound = [kind for kind in scenario.stages if kind not in BROKEN]
    healing = [
        replace(each, after_cases=min(each.after_cases, len(sound)), lasts_s=each.lasts_s or 1)
        for each in scenario.faults
    ]
    return replace(
        scenario,
        devices=_PHONES,
        victims=scenario.victims[:1],
        stages=(*sound, *["late"] * 4),
        faults=(*healing, Fault(PHONE_SICK, 0, 0, None, harsh=True)),
    )


def _kinds(chance, main, devices, victims):
    """Up to four faults that a twin makes up for, and then the main one."""
    possible = [
        k for k in (*LAB_FAULTS, AGENT_PAUSED) if k != ADB_RESTARTED or set(devices) & set(_PHONES)
    ]
    kinds = [main, *chance.choices(possible, k=chance.choice([2, 3, 4, 4]))]
    if len(victims) > 1:
        # Two devices that go down in turn under one case are, by definition, that case's doing.
        outages = [index for index, kind in enumerate(kinds) if kind in OUTAGES]
        kinds = [kind for index, kind in enumerate(kinds) if index not in outages[1:]]
    return kinds[::-1]
