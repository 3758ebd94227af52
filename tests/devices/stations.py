"""Stations, and samples of Android's output, for the tests of leases, health and causes."""

import threading
from contextlib import closing, contextmanager
from pathlib import Path

from mlbench.lab.file import LabFile
from mlbench.lab.inventory import open_lab

NEVER = threading.Event()
REMOTES = ["phone1", "openssh", "dropbear"]


def ignore(_notice):
    pass


def stations_for(entry, folder=Path()):
    lab = LabFile.model_validate({"version": 1, "devices": {"dut": entry}})
    return open_lab(lab, folder, jobs=1, selectors=None).stations[1:]


@contextmanager
def connected(entry, slot=0):
    station = stations_for(entry)[slot]
    with closing(station.device):
        station.connect(NEVER, ignore)
        yield station


@contextmanager
def leased(station, notice=ignore):
    lease = station.lease(NEVER, notice, lambda: True)
    try:
        yield lease
    finally:
        lease.release()


def is_free(station):
    lease = station.lease(NEVER, ignore, lambda: False)
    if lease:
        lease.release()
    return lease is not None


def battery(level=80, tenths=300, powered="true"):
    return (
        f"Current Battery Service state:\n  AC powered: false\n  USB powered: {powered}\n"
        f"  present: true\n  level: {level}\n  scale: 100\n  temperature: {tenths}\n"
    )


def thermal(degrees=30.0, status=0):
    return (
        f"Thermal Status: {status}\nCached temperatures:\n"
        "\tTemperature{mValue=99.0, mType=0, mName=big, mStatus=0}\n"
        "Current temperatures from HAL:\n"
        f"\tTemperature{{mValue={degrees}, mType=0, mName=big, mStatus=0}}\n"
        "\tTemperature{mValue=100.0, mType=8, mName=soc, mStatus=0}\n"
    )


def crash(pid, program, frame, signal="11 (SIGSEGV)"):
    lines = [
        "*** *** *** ***",
        f"pid: {pid}, tid: {pid}, name: worker  >>> {program} <<<",
        f"signal {signal}, code 1 (SEGV_MAPERR), fault addr 0x0",
        "    x0  0000000000000000  x1  0000000000000001",
        "backtrace:",
        f"      #00 pc 0000000000001234  {program} ({frame}+8)",
    ]
    return "".join(f"03-01 10:00:00.000 {pid + 1} {pid + 1} F DEBUG   : {x}\n" for x in lines)
