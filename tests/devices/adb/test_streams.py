import time

import pytest
from mlbench.devices.adb import streams

from tests.lab.rigs import on


@on("adb")
@pytest.mark.parametrize("quick_ack", [streams._QUICK_ACK, None], ids=["linux", "macos"])
def test_the_server_does_not_hold_a_reply_back(rig, monkeypatch, quick_ack):
    """Held back, its second half is 40 ms late every time. So one quick reply in many will do."""
    monkeypatch.setattr(streams, "_QUICK_ACK", quick_ack)

    def seconds():
        started = time.monotonic()
        rig.device.shell("echo first; sleep 0.003; echo second")
        return time.monotonic() - started

    for _ in range(20):  # a new connection acknowledges at once anyway
        seconds()
    assert any(seconds() < 0.035 for _ in range(300))
