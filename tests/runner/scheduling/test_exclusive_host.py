import threading

from mlbench.runner.scheduling.exclusive_host import ExclusiveHost

from tests.lab.control import wait_until


class Visitor(threading.Thread):
    """Stays inside until it is told to leave."""

    def __init__(self, gate, entrance):
        super().__init__(daemon=True)
        self._entrance = entrance
        self.inside, self.may_leave = threading.Event(), threading.Event()
        before = _queued(gate)
        self.start()
        wait_until(lambda: self.inside.is_set() or _queued(gate) > before, "it has arrived")

    def run(self):
        with self._entrance:
            self.inside.set()
            self.may_leave.wait()

    def leave(self):
        assert self.inside.wait(20)
        self.may_leave.set()
        self.join()


def _queued(gate):
    with gate._changed:
        return gate._wanting_alone + len(gate._waiting)


def test_a_timed_case_overlaps_no_check_and_a_row_of_them_starves_none():
    gate = ExclusiveHost()
    first = Visitor(gate, gate.alone())
    assert first.inside.wait(20)
    second = Visitor(gate, gate.alone())
    check = Visitor(gate, gate.shared(check=True))
    assert not check.inside.is_set()
    first.leave()
    assert check.inside.wait(20)
    later_check = Visitor(gate, gate.shared(check=True))
    assert not second.inside.is_set()
    assert not later_check.inside.is_set()
    check.leave()
    second.leave()
    later_check.leave()


def test_checks_go_on_while_a_timed_case_waits_for_a_long_one():
    gate = ExclusiveHost()
    long = Visitor(gate, gate.shared())
    assert long.inside.wait(20)
    timed = Visitor(gate, gate.alone())
    other = Visitor(gate, gate.shared())
    Visitor(gate, gate.shared(check=True)).leave()
    assert not timed.inside.is_set()
    assert not other.inside.is_set()
    long.leave()
    timed.leave()
    other.leave()
