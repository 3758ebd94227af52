"""Runs that go on in the test lab while a test does things to its devices."""

import textwrap
from contextlib import contextmanager

from tests.lab.control import wait_until
from tests.running import start
from tests.support import cases_of

STARTS = "/tmp/starts"
BLOCKS = f"echo x >>{STARTS}; until [ -s /tmp/go ]; do sleep 0.05; done"
"""A command that says when it has started, and ends when the test lets it."""


class Run:
    def __init__(self, lab, folder, process):
        self.lab, self.folder, self.process = lab, folder, process

    def starts(self, name):
        return len((self.lab.root(name) / STARTS.lstrip("/")).read_text().split())

    def await_start(self, *names, count=1):
        """The first of these devices on which `BLOCKS` has started so many times."""
        wait_until(lambda: max(map(self.starts, names)) >= count, "the command runs", seconds=60)
        return max(names, key=self.starts)

    def release(self, *names):
        for name in names:
            self.lab.put(name, "/tmp/go", "go")

    def finish(self):
        """The cases by id."""
        self.said = self.process.communicate(timeout=120)[0]
        return cases_of(self.folder)


@contextmanager
def running(lab, folder, names, stages, *args, **settings):
    """The devices have the label `pool`."""
    for name in names:
        lab.put(name, STARTS, "")
        lab.put(name, "/tmp/go", "")
    entries = {name: lab.entry(name, labels="pool", **settings) for name in names}
    lab_file = lab.write_file(folder / "lab.yml", **entries)
    with start(folder, textwrap.dedent(stages), "--lab", lab_file, *args) as process:
        try:
            yield Run(lab, folder, process)
        finally:
            process.kill()


def attempts_of(case):
    return [(each["device"], each["code"] or each["status"]) for each in case["attempts"]]
