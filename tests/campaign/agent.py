"""The `mlbench` command, forked from a process that has done its imports: most of a run's CPU."""

import multiprocessing
import os
import subprocess
import sys
import tempfile

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.campaign.preload"])


def _main(arguments, folder, env, console):
    from mlbench.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    with open(console, "w") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    sys.argv = ["mlbench", *arguments]
    main()


class Agent:
    def __init__(self, arguments, folder, env, console):
        self._process = _FORKS.Process(target=_main, args=(arguments, folder, env, console))
        self._process.start()
        self.pid = self._process.pid

    @property
    def exit_code(self):
        """None while it runs."""
        return self._process.exitcode

    def signal(self, number):
        if self.exit_code is None:
            os.kill(self.pid, number)

    def wait(self, seconds):
        self._process.join(seconds)
        if self.exit_code is None:
            raise subprocess.TimeoutExpired("mlbench", seconds)
        return self.exit_code

    def kill(self):
        self._process.kill()
        self._process.join()
