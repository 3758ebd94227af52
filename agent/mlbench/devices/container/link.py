"""Shells in a container that lives as long as the connection."""

import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.base.secrets import without_tokens
from mlbench.base.shell import join
from mlbench.base.text import one_line
from mlbench.devices.container import engine as engines
from mlbench.devices.container.keys import ContainerKeys
from mlbench.devices.posix import owner
from mlbench.devices.posix.link import Link, Stream
from mlbench.devices.process import ProcessStream

# Process 1 ends with its input, so even `kill -9` of mlbench ends the container. `cat` answers
# pings, and the shell that waits for it reaps orphans.
_MAIN = "echo; cat; exit"
_POLL_S = 0.5
_REMOVE_S = 3
_COPY_S = 600


class ContainerLink(Link):
    kind = "container"
    remedy = "Check the container engine, and the runner's memory."

    def __init__(self, spec: ContainerKeys, folder: Path) -> None:
        self.address = spec.image
        self._spec = spec
        self._folder = folder
        self._engine = ""
        self._name = ""
        self._main: ProcessStream | None = None
        self._closing = threading.Lock()

    def connect(self) -> None:
        self.close()
        self._engine = engine = engines.find_engine(self._spec.engine)
        options = engines.run_options(engine, self._spec, self._folder)
        engines.remove_orphans(engine)
        self._name = name = engines.PREFIX + owner.new_session()
        options += [f"--name={name}", f"--volume={self._spec.workdir}"]
        self._main = main = self._start("run", *options, self.address, "-c", _MAIN)
        if (said := _await_answer(main)) is not None:
            self.close()
            raise self._refusal(said)
        # A new volume belongs to root. If this fails, the first write says so.
        engines.call(engine, "exec", "--user=0", name, "chmod", "1777", self._spec.workdir)

    def _start(self, *words: str) -> ProcessStream:
        try:
            return ProcessStream([self._engine, *words], without_tokens(os.environ))
        except OSError as error:
            message = f"{self._engine} does not start: {error.strerror}."
            raise LabFault("no-engine", message, "Reinstall it.", transient=False) from None

    def _refusal(self, said: str) -> LabFault:
        engine, image = self._engine, self.address
        reason = one_line(said.strip(), 400).rstrip(".")
        if engines.call(engine, "ps", "--quiet").returncode:
            remedy = f"Start it, and check `{engine} info` as the runner's user."
            return LabFault(
                "no-engine", f"{engine} does not work: {reason}.", remedy, transient=False
            )
        if engines.call(engine, "image", "inspect", image).returncode:
            remedy = f"Build it, or run `{engine} pull {image}`."
            return LabFault("no-image", f"{engine} has no image {image}.", remedy, transient=False)
        remedy = "Check its entry in the lab file, and that the image has `sh`."
        message = f"the container does not start: {reason}."
        return LabFault("container", message, remedy, transient=False)

    def open(self) -> Stream:
        return self._start("exec", "--interactive", self._name, "sh")

    def ping(self) -> None:
        with suppress(EOFError):
            if main := self._main:
                main.send(memoryview(b"\n"), _POLL_S)
                if _await_answer(main) is None:
                    return
        raise LabFault("lost", "the container has stopped.", self.remedy)

    def shell_command(self, folder: str) -> str:
        """The container will be gone, so the folder is copied out for a new one."""
        copy = f"{tempfile.mkdtemp(prefix='mlbench-kept-')}/work"
        os.mkdir(copy)
        os.chmod(copy, 0o777)  # for the container's `user`; its parent keeps others out
        done = engines.call(self._engine, "cp", f"{self._name}:{folder}/.", copy, timeout=_COPY_S)
        if done.returncode:
            message = f"cannot keep the folder: {one_line(done.stderr.strip(), 400)}."
            raise LabFault("container", message, self.remedy)
        options = engines.run_options(self._engine, self._spec, self._folder)
        options += ["--tty", f"--volume={copy}:{folder}", f"--workdir={folder}"]
        return join([self._engine, "run", *options, self.address])

    def close(self) -> None:
        with self._closing:
            main, self._main = self._main, None
            if main:
                main.end_input()
                engines.remove(self._engine, self._name, timeout=_REMOVE_S)
                main.close()
                owner.give_up(self._name.removeprefix(engines.PREFIX))


def _await_answer(main: ProcessStream) -> str | None:
    """None once it has printed something. If it ends instead, what it said on stderr."""
    said = b""
    try:
        while True:
            answer, complaint = main.receive(_POLL_S)
            if answer:
                return None
            said = (said + complaint)[-4096:]
    except EOFError:
        return said.decode(errors="replace")
