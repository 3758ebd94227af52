"""Optional extras: packages that only some features need."""

import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import PurePath

from mlbench.base.errors import MlbenchError
from mlbench.base.extensions.runtime import all_runtimes, column


class MissingExtra(MlbenchError):
    """The runner lacks a package, which says nothing about the model."""


def modules_of(extra: str) -> tuple[str, ...]:
    modules: tuple[str, ...] = column(all_runtimes(), "extras").get(extra, ())
    return modules


def is_installed(extra: str) -> bool:
    return all(map(find_spec, modules_of(extra)))


def provide(extras: Iterable[str]) -> None:
    """Installs what is missing, if the action made this installation. Others are left alone."""
    installer = os.path.join(sys.prefix, "action", "install.py")
    if not os.path.exists(installer):
        return
    if missing := [extra for extra in sorted(set(extras)) if not is_installed(extra)]:
        import site
        import subprocess
        import sysconfig

        # If it fails it says why, and then the checks that need the extra are errors.
        command = [os.path.realpath(sys.executable), "-I", installer, *missing]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=False)
        site.addsitedir(sysconfig.get_path("purelib"))


def install_command(extra: str) -> str:
    """Never by the project's name, which a package index may have given to someone else."""
    return f"`pip install '.[{extra}]'` in a clone of mlbench"


def require(extra: str, purpose: str) -> None:
    if not is_installed(extra):
        raise MissingExtra(
            f"{purpose} needs {' and '.join(modules_of(extra))}.",
            f"To add them, run {install_command(extra)}.",
        )


def extra_for_model(path: str) -> list[str]:
    """The extra that replays such a model, if it takes one."""
    suffix = PurePath(path).suffix.lower()
    rows = (row for row in all_runtimes().values() if suffix in row.references)
    return [extra for row in rows for extra in row.extras][:1]
