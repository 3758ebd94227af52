"""Fills a file from a URL, going on from what it already holds."""

import hashlib
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from threading import Event
from typing import BinaryIO

import httpx

from mlbench import __version__
from mlbench.base import limits
from mlbench.base.errors import Cancelled
from mlbench.base.network.authorities import trusted_authorities
from mlbench.base.text import format_size, one_line
from mlbench.devices.waiting import stop_if
from mlbench.runner.downloads.download import Download

Report = Callable[[int, int | None], None]
"""Is given the bytes so far, and the whole size if the server names it."""

FIRST_PAUSE_S = 0.5
_LONGEST_PAUSE_S = 60
_REDIRECTS = 20
_BUSY = (408, 425, 429)
_LOGIN = "Give a token in `headers`, and check that its secret is set for this job."
_REMEDIES = {401: _LOGIN, 403: _LOGIN, 404: "Check the URL. A private file may need `headers`."}
_OUTAGE = "Check the server, and the runner's network and proxy."


class _TryAgain(Exception):
    def __init__(self, why: str, pause_s: float = 0) -> None:
        self.why, self.pause_s = why, pause_s


class Transfer:
    def __init__(self, download: Download, file: BinaryIO, report: Report, stop: Event) -> None:
        self._download, self._file, self._report, self._stop = download, file, report, stop
        self._digest, self._size, self._resumed = hashlib.sha256(), 0, False

    def complete(self) -> None:
        """Returns once the file has the right digest. Raises `LabFault`."""
        while block := self._file.read(limits.MIB):
            stop_if(self._stop)
            self._count(block)
        if self._size and self._is_right():
            return
        self._fetch()
        if self._resumed and not self._is_right():  # the earlier part may be what is wrong
            self._start_over()
            self._fetch()
        if not self._is_right():
            found, size = self._digest.hexdigest(), format_size(self._size)
            self._start_over()
            raise self._download.fault(
                f"its {size} have the sha256 {found}, not {self._download.sha256}.",
                "If the file was replaced on purpose, update `sha256`. If it is far too small, "
                "the URL may lead to a web page.",
                "download-digest",
            )

    def _is_right(self) -> bool:
        return self._digest.hexdigest() == self._download.sha256

    def _count(self, block: bytes) -> None:
        self._digest.update(block)
        self._size += len(block)

    def _start_over(self) -> None:
        self._file.seek(0)
        self._file.truncate()
        self._digest, self._size, self._resumed = hashlib.sha256(), 0, False

    def _fetch(self) -> None:
        """A try that gets further than any before it does not count against the limit."""
        failures, furthest = 0, self._size
        while True:
            try:
                return self._try_once()
            except _TryAgain as trouble:
                failures = 1 if self._size > furthest else failures + 1
                furthest = max(furthest, self._size)
                if failures >= limits.DOWNLOAD_TRIES:
                    why = f"{trouble.why}, in {failures} tries."
                    raise self._download.fault(why, _OUTAGE) from None
                pause = max(trouble.pause_s, FIRST_PAUSE_S * 2 ** (failures - 1))
                if self._stop.wait(min(pause, _LONGEST_PAUSE_S)):
                    raise Cancelled from None

    def _try_once(self) -> None:
        try:
            with self._response() as response:
                self._receive(response)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
            why = f"it is, or leads to, no usable address ({type(error).__name__})."
            raise self._download.fault(why, "Check the URL.") from None
        except httpx.HTTPError as error:
            why = one_line(str(error), 200).rstrip(".") or type(error).__name__
            if _is_distrust(error):
                remedy = "Name the server's authority in SSL_CERT_FILE."
                raise self._download.fault(f"{why}.", remedy) from None
            raise _TryAgain(why) from None

    @contextmanager
    def _response(self) -> Iterator[httpx.Response]:
        """httpx would take every header but Authorization along to another host."""
        ours = {"User-Agent": f"mlbench/{__version__}", "Accept-Encoding": "identity"}
        ours |= {"Range": f"bytes={self._size}-"} if self._size else {}
        first = url = httpx.URL(self._download.url)
        patience = limits.DOWNLOAD_SILENCE_SECONDS
        with httpx.Client(verify=trusted_authorities(), timeout=patience, headers=ours) as client:
            for _ in range(_REDIRECTS):
                headers = self._download.headers if _is_same_server(first, url) else ()
                request = client.build_request("GET", url, headers=headers)
                with closing(client.send(request, stream=True)) as response:
                    if response.next_request is None:
                        yield response
                        return
                    url = response.next_request.url
        raise self._download.fault(f"it redirects more than {_REDIRECTS} times.", "Check the URL.")

    def _receive(self, response: httpx.Response) -> None:
        status = response.status_code
        answer = f"the server answers {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status in _BUSY or status >= 500:
            asked = response.headers.get("Retry-After", "")
            raise _TryAgain(answer, float(asked) if asked.isdecimal() else 0)
        start = re.match(r"bytes (\d+)-\d+/(\d*)", response.headers.get("Content-Range", ""))
        length = response.headers.get("Content-Length", "")
        if status == 200:
            self._start_over()
            total = int(length) if length.isdecimal() else None
        elif status == 206 and start and start[1] == str(self._size):
            self._resumed, total = self._size > 0, int(start[2]) if start[2] else None
        elif status in (206, 416) and self._size:
            self._start_over()
            raise _TryAgain("the server does not go on from the last byte")
        else:
            raise self._download.fault(f"{answer}.", _REMEDIES.get(status, "Check the URL."))
        for block in response.iter_raw():
            stop_if(self._stop)
            if max(total or 0, self._size) > limits.DOWNLOAD_BYTES:
                self._start_over()
                why = f"it is larger than the limit of {format_size(limits.DOWNLOAD_BYTES)}."
                raise self._download.fault(why, "Check the URL.")
            self._file.write(block)
            self._count(block)
            self._report(self._size, total)
        if total and self._size < total:
            raise _TryAgain("the server sends only a part")


def _is_same_server(first: httpx.URL, other: httpx.URL) -> bool:
    """The step from HTTP up to HTTPS, on their usual ports, stays on the server."""
    if (first.host, first.port) != (other.host, other.port):
        return False
    return first.scheme == other.scheme or (other.scheme == "https" and other.port is None)


def _is_distrust(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
