"""A web server on loopback that serves bytes, and misbehaves as it is told to."""

import hashlib
import re
import threading
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append((path, self.headers))
        acts = self.server.acts[path]
        with suppress(OSError):
            (acts.popleft() if acts else whole)(self, self.server.files.get(path))

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", cut_at=None, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:cut_at])


def whole(handler, data, cut_at=None):
    asked = re.fullmatch(r"bytes=(\d+)-", handler.headers.get("Range", ""))
    if data is None or not asked:
        return handler.answer(404 if data is None else 200, data or b"", cut_at)
    if (start := int(asked[1])) >= len(data):
        return handler.answer(416)
    span = f"bytes {start}-{len(data) - 1}/{len(data)}"
    return handler.answer(206, data[start:], cut_at, Content_Range=span)


def cut_after(size):
    return lambda handler, data: whole(handler, data, size)


def status(code, **headers):
    return lambda handler, _: handler.answer(code, **headers)


def without_ranges(handler, data):
    handler.answer(200, data)


def once(event):
    return lambda handler, data: event.wait(60) and whole(handler, data)


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.requests, self.acts = {}, [], defaultdict(deque)

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def offer(self, name, data, *acts):
        """The `push` entry for it. Each of `acts` answers one request, before all goes well."""
        self.files[f"/{name}"] = data
        self.acts[f"/{name}"].extend(acts)
        return {"url": self.url(name), "sha256": sha256(data)}

    def asked(self, header):
        return [headers.get(header) for _, headers in self.requests]


@contextmanager
def serving(tls=None):
    with FileServer() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
