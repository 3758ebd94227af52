"""action/install.sh, with one small locked package in place of the agent's."""

import os
import re
import shutil
import subprocess

import pytest
from mlbench.base.extensions.runtime import built_in_runtimes, column

from tests.github.runner import obeyed, outputs_in
from tests.github.tools import PLAIN_PYTHON, offline_pip
from tests.support import PROJECT, write


class Installer:
    def __init__(self, folder):
        self.project, self.cache = folder / "the action", folder / "tool cache"
        shutil.copytree(PROJECT / "action", self.project / "action")
        locked = (PROJECT / "requirements/agent.txt").read_text()
        self.requirements = self.project / "requirements/agent.txt"
        write(self.requirements, re.search(r"^six==.*\n( +--hash.*\n)+", locked, re.M)[0])
        self.source = write(self.project / "agent/mlbench/__init__.py", "import six")
        self.env = offline_pip() | {
            "PATH": os.environ["PATH"],
            "RUNNER_TOOL_CACHE": str(self.cache),
            "MLBENCH_ACTION_PYTHON": str(PLAIN_PYTHON),
        }

    def start(self, **env):
        command = ["/bin/sh", self.project / "action/install.sh"]
        return subprocess.Popen(command, env=self.env | env, stdout=subprocess.PIPE, text=True)

    def run(self, **env):
        return finished(self.start(**env))

    def homes(self):
        return sorted(path.parent for path in self.cache.glob("mlbench/*/bin"))


def finished(process):
    return process.communicate()[0], process.returncode


def works(log):
    python = outputs_in(log.splitlines()[-1])["python"]
    return subprocess.run([python, "-I", "-c", "import mlbench"]).returncode == 0


@pytest.fixture
def installer(tmp_path):
    return Installer(tmp_path)


def python_without_pip(folder):
    subprocess.run([PLAIN_PYTHON, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    return folder / "bare/bin/python"


def test_two_jobs_that_start_together_install_once_and_a_third_needs_no_index(installer):
    logs = [finished(job)[0] for job in [installer.start(), installer.start()]]
    logs.append(installer.run(PIP_FIND_LINKS="/nowhere")[0])
    assert all(map(works, logs))
    assert sum("Installing" in log for log in logs) == len(installer.homes()) == 1


def test_a_package_that_does_not_match_its_hash_is_refused(installer):
    text = installer.requirements.read_text()
    installer.requirements.write_text(re.sub(r"sha256:\w+", "sha256:" + "0" * 64, text))
    log, code = installer.run()
    assert (code, "PIP_FIND_LINKS" in obeyed(log)[0].data) == (3, True)
    assert not list(installer.cache.rglob("ready"))


def test_a_new_release_gets_its_own_folder_and_old_or_broken_ones_go(installer):
    installer.run()
    (in_use,) = installer.homes()
    old = write(installer.cache / "mlbench/old/ready", "")
    os.utime(old, (0, 0))
    broken = write(installer.cache / "mlbench/broken/bin/python", "")
    installer.source.write_text("import six  # changed")
    assert works(installer.run(PIP_USER="1", PIP_REQUIRE_VIRTUALENV="1")[0])
    assert (in_use.exists(), old.exists(), broken.exists()) == (True, False, False)
    assert len(installer.homes()) == 2


def test_the_jobs_own_python_needs_no_pip_and_is_left_as_it_was(installer, tmp_path):
    python = python_without_pip(tmp_path)
    shadow = write(tmp_path / "shadow/hashlib.py", "raise SystemExit('the job has a hashlib')")
    before = sorted(python.parent.parent.rglob("*"))
    log, _ = installer.run(MLBENCH_ACTION_PYTHON=str(python), PYTHONPATH=str(shadow.parent))
    assert works(log)
    assert sorted(python.parent.parent.rglob("*")) == before


def test_a_python_with_neither_pip_nor_ensurepip_is_told_what_to_install(installer, tmp_path):
    python = python_without_pip(tmp_path)
    # ensurepip cannot be taken out of this machine's standard library, so its name is changed.
    script = installer.project / "action/install.py"
    script.write_text(script.read_text().replace('"-m", "ensurepip"', '"-m", "no_ensurepip"'))
    log, code = installer.run(MLBENCH_ACTION_PYTHON=str(python))
    assert (code, "apt install python3-venv" in obeyed(log)[0].data) == (3, True)


def test_a_python_that_is_too_old_is_named_or_passed_over(installer, tmp_path):
    old = write(tmp_path / "bin/python3", "#!/bin/sh\nexit 1\n")
    old.chmod(0o755)
    log, code = installer.run(MLBENCH_ACTION_PYTHON=str(old))
    assert (code, "3.10 or later" in obeyed(log)[0].data) == (3, True)
    (old.parent / "python").symlink_to(PLAIN_PYTHON)
    log, _ = installer.run(MLBENCH_ACTION_PYTHON="", PATH=str(old.parent), PIP_FIND_LINKS="/none")
    assert "Installing" in log


def test_a_tool_cache_that_cannot_be_written_is_named(installer):
    installer.cache.write_text("")
    log, code = installer.run()
    assert (code, str(installer.cache) in obeyed(log)[0].data) == (3, True)


PROVIDE = """
from importlib.util import find_spec
from mlbench.base.extensions import extras
extras.modules_of = lambda extra: ("jmespath",)
before = bool(find_spec("jmespath"))
extras.provide(["replay"])
print(before, bool(find_spec("jmespath")))
"""


def test_an_extra_is_installed_once_when_a_run_needs_it(installer):
    locked = (PROJECT / "requirements/agent.txt").read_text()
    small = re.search(r"^jmespath==.*\n( +--hash.*\n)+", locked, re.M)[0]
    write(installer.project / "requirements/extras/replay.txt", small)
    shutil.copytree(PROJECT / "agent/mlbench/base", installer.source.parent / "base")
    python = outputs_in(installer.run()[0].splitlines()[-1])["python"]
    shutil.rmtree(installer.project)

    def provide(**env):
        command = [python, "-I", "-c", PROVIDE]
        return subprocess.check_output(command, env=installer.env | env, text=True).splitlines()

    *_, error, unchanged = provide(PIP_FIND_LINKS="/nowhere")
    assert ("pip failed" in error, unchanged) == (True, "False False")
    assert provide()[-1] == "False True"
    assert provide(PIP_FIND_LINKS="/nowhere") == ["True True"]


def test_every_extra_has_a_lock_file_that_repeats_no_package_of_the_agent():
    def packages(path):
        return set(re.findall(r"^([\w-]+)==", (PROJECT / path).read_text(), re.M))

    for extra in column(built_in_runtimes(), "extras"):
        added = packages(f"requirements/extras/{extra}.txt")
        assert added
        assert not added & packages("requirements/agent.txt")
