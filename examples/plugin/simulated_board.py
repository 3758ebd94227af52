"""Plays a microcontroller on a pseudo-terminal: python simulated_board.py PORT [DEGREES]

PORT becomes a link to the terminal. Names and commands are percent-encoded.

    CLEAR                forgets all files
    PUT NAME HEX         adds bytes to a file
    GET NAME START       gives up to 1,024 bytes of it
    LIST                 gives NAME:SIZE for each file
    TEMP                 gives the chip's temperature
    RUN SECONDS COMMAND  gives its exit code, or `timeout`: `invert IN OUT` or `wait SECONDS`
"""

import os
import pty
import sys
import time
import tty
from collections.abc import Iterator
from urllib.parse import quote, unquote

files: dict[str, bytes] = {}


def run(limit: float, command: list[str]) -> Iterator[str]:
    match command:
        case ["invert", source, target] if source in files:
            files[target] = bytes(255 - byte for byte in files[source])
            yield from (f"OUT inverted {len(files[target])} bytes", "OK 0")
        case ["wait", seconds]:
            time.sleep(min(float(seconds), limit))
            yield "OK timeout" if float(seconds) > limit else "OK 0"
        case _:
            yield from (f"OUT cannot do that: {' '.join(command)}", "OK 1")


def answer(request: list[str], degrees: str) -> Iterator[str]:
    match request:
        case ["CLEAR"]:
            files.clear()
            yield "OK"
        case ["PUT", name, *data]:
            files[name] = files.get(name, b"") + bytes.fromhex("".join(data))
            yield "OK"
        case ["GET", name, start] if name in files:
            yield f"OK {files[name][int(start) :][:1024].hex()}"
        case ["LIST"]:
            yield "OK " + " ".join(f"{quote(name)}:{len(data)}" for name, data in files.items())
        case ["TEMP"]:
            yield f"OK {degrees}"
        case ["RUN", limit, command]:
            yield from run(float(limit), command.split())
        case _:
            yield "ERR bad request"


def main(port: str, degrees: str = "36.5") -> None:
    board, host = pty.openpty()
    tty.setraw(host)
    os.symlink(os.ttyname(host), port)
    try:
        for request in os.fdopen(board):
            for line in answer([unquote(word) for word in request.split()], degrees):
                os.write(board, f"{line}\n".encode())
    finally:
        os.unlink(port)


if __name__ == "__main__":
    main(*sys.argv[1:])
