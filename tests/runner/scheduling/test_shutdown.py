import threading
import time
from types import SimpleNamespace

import pytest
from mlbench.runner.scheduling.shutdown import Shutdown


@pytest.mark.parametrize("ending", ["after_fail_fast", "after_cancel"])
def test_a_stopped_run_waits_for_the_checks_of_a_device_that_is_reconnecting(ending):
    stop, checked = threading.Event(), []

    def check():
        stop.wait()
        time.sleep(0.1)
        checked.append(True)

    worker = SimpleNamespace(
        connecting=True,
        checker=threading.Thread(target=check),
        turn=SimpleNamespace(tearing_down=False, is_ours=False),
        station=SimpleNamespace(interrupt=lambda: None),
        is_alive=lambda: True,
    )
    worker.checker.start()
    getattr(Shutdown([worker], stop.set, lambda: False), ending)()
    assert checked
