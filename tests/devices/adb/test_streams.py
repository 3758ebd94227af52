import socket

import pytest
from mlbench.devices.adb import streams


@pytest.mark.parametrize("quick_ack", [streams._QUICK_ACK, None], ids=["linux", "macos"])
def test_a_reply_is_acknowledged_at_once_so_the_server_holds_none_back(monkeypatch, quick_ack):
    """By the socket's option where there is one, and otherwise by an empty packet."""
    monkeypatch.setattr(streams, "_QUICK_ACK", quick_ack)
    options = []

    class Watched(socket.socket):
        def setsockopt(self, *option):
            options.append(option)

    ours, server = socket.socketpair()
    with Watched(fileno=ours.detach()) as watched, server:
        server.sendall(b"\1\5\0\0\0first")
        assert streams.ShellStream(watched).receive(20) == (b"first", b"")
        watched.shutdown(socket.SHUT_WR)
        wanted = ([(socket.IPPROTO_TCP, quick_ack, 1)], b"") if quick_ack else ([], bytes(5))
        assert (options, server.recv(100)) == wanted
