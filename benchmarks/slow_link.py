"""A relay on loopback that is as slow as USB 2 or good Wi-Fi.

python benchmarks/slow_link.py PORT...    prints the port that leads to each, and serves them
"""

import asyncio
import contextlib
import functools
import sys
import time

BYTES_PER_S = 35e6
ROUND_TRIP_S = 0.005
_PIECE = 1 << 18
_PIECES_ON_THE_WAY = 16


async def carry(reader, writer, wire):
    """One direction of a connection. `wire` holds the time at which that direction is free."""
    on_the_way = asyncio.Queue(_PIECES_ON_THE_WAY)

    async def deliver():
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while (piece := await on_the_way.get())[1]:
                await asyncio.sleep(piece[0] - time.monotonic())
                writer.write(piece[1])
                await writer.drain()

    delivering = asyncio.create_task(deliver())
    with contextlib.suppress(OSError):
        while data := await reader.read(_PIECE):
            wire[0] = max(wire[0], time.monotonic()) + len(data) / BYTES_PER_S
            await on_the_way.put((wire[0] + ROUND_TRIP_S / 2, data))
    await on_the_way.put((0, b""))
    await delivering


async def relay(port, up, down, reader, writer):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, limit=_PIECE)
    await asyncio.gather(carry(reader, far_writer, up), carry(far_reader, writer, down))


async def serve(ports):
    for port in ports:
        handler = functools.partial(relay, port, [0.0], [0.0])
        server = await asyncio.start_server(handler, "127.0.0.1", 0, limit=_PIECE)
        print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(map(int, sys.argv[1:])))
