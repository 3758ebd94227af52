"""Writes one file on a device, whole or not at all."""

import contextlib
import time
from collections.abc import Iterable

from mlbench.base.shell import quote
from mlbench.devices.commands import MARKER
from mlbench.devices.posix.deadline_call import DeadlineCall
from mlbench.devices.posix.link import STORED
from mlbench.devices.posix.session import HOUSEKEEPING_S, Session
from mlbench.devices.posix.shell import Shell
from mlbench.devices.posix.timed_stream import ANSWER_S, TimedStream, frozen, lost


def upload(session: Session, path: str, blocks: Iterable[bytes]) -> None:
    stream = _open(session, path)
    reply = errors = b""  # apart, since a login's words on stderr can come at any time
    try:
        with contextlib.suppress(EOFError):  # a refusal ends the stream, and the reply says why
            stream.send_all(blocks)
            stream.end_input()
        deadline = time.monotonic() + HOUSEKEEPING_S
        with contextlib.suppress(EOFError):
            while reply != STORED:
                if time.monotonic() > deadline:
                    raise frozen(session.link)
                stdout, stderr = stream.receive()
                reply, errors = (reply + stdout)[-4096:], (errors + stderr)[-4096:]
    finally:
        stream.close()
    if reply != STORED:
        said = errors + reply
        raise session.fault("store a pushed file", said) if said else lost(session.link)


def _open(session: Session, path: str) -> TimedStream:
    link = session.link
    opening = DeadlineCall(
        lambda: link.open_file(path), discard=lambda late: late.close() if late else None
    )
    if opened := opening.result(ANSWER_S, session.cancel, frozen(link)):
        return TimedStream(link, opened, session.cancel)
    shell = Shell(link, session.cancel)
    marked = f"{MARKER}={session.name}_"  # behind a cut link, only a sweep would end it
    shell.hand_over(f"{marked} cat >{quote(path)} && echo stored || echo failed; exit")
    return shell.stream
