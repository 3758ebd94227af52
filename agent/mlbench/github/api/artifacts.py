"""Reads results.json out of an artifact, without downloading the pulled files beside it."""

import io
import tempfile
import zipfile
import zlib
from typing import IO, Any

import httpx
from pydantic import ValidationError

from mlbench.base import limits
from mlbench.base.text import format_size
from mlbench.github.api.client import Client, GitHubError, within
from mlbench.results.run import RunResult

READ = "actions: read"
_PIECE_BYTES = limits.MIB
_DOWNLOAD_SECONDS = 120
_STALL_SECONDS = 5


def stored_results(client: Client, artifact_id: int) -> RunResult:
    answer = client.request("GET", f"actions/artifacts/{artifact_id}/zip", READ)
    if not answer.has_redirect_location:
        raise GitHubError("GitHub gave no address for the artifact.")
    try:
        # The address is signed. It is asked without the token, whichever host it names.
        url = answer.url.join(answer.headers["location"])
        data = within(_DOWNLOAD_SECONDS, lambda: _download_results(client.http, url))
        return RunResult.model_validate_json(data)
    except httpx.HTTPStatusError as error:  # its own text would show the signature
        reason = f"its storage answered {error.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        reason = str(error) or type(error).__name__
    except (zipfile.BadZipFile, zlib.error, EOFError):
        reason = "it is not a whole zip file"
    except KeyError:
        reason = "it holds no results.json"
    except ValidationError:
        reason = "its results.json is not one that this release can read"
    raise GitHubError(f"the artifact cannot be read: {reason}.")


def _download_results(http: httpx.Client, url: httpx.URL) -> bytes:
    try:
        return _read_archive(http, url)
    except (httpx.HTTPStatusError, httpx.NetworkError, httpx.RemoteProtocolError):
        return _read_archive(http, url)  # once more; a timeout has cost enough already


def _read_archive(http: httpx.Client, url: httpx.URL) -> bytes:
    with tempfile.TemporaryFile() as whole:
        size = _fetch(http, url, 0, _PIECE_BYTES, whole)
        archive: IO[bytes] = whole
        if size > whole.tell():
            archive = io.BufferedReader(_RemoteFile(http, url, size), _PIECE_BYTES)
        with zipfile.ZipFile(archive) as folder:
            if folder.getinfo("results.json").file_size > limits.RESULTS_BYTES:
                raise OSError(f"results.json is over {format_size(limits.RESULTS_BYTES)}")
            return folder.read("results.json")


def _fetch(http: httpx.Client, url: httpx.URL, start: int, count: int, sink: IO[bytes]) -> int:
    """Returns the file's size. A server that knows no ranges sends all of it."""
    headers = {"Range": f"bytes={start}-{start + count - 1}", "Accept-Encoding": "identity"}
    with http.stream(
        "GET", url, headers=headers, timeout=_STALL_SECONDS, follow_redirects=True
    ) as response:
        response.raise_for_status()
        for block in response.iter_bytes():
            sink.write(block)
            if sink.tell() > limits.PULL_BYTES:
                raise OSError(f"it is over {format_size(limits.PULL_BYTES)}")
        total = response.headers.get("content-range", "").rpartition("/")[2]
    return int(total) if total.isdigit() else sink.tell()


class _RemoteFile(io.RawIOBase):
    def __init__(self, http: httpx.Client, url: httpx.URL, size: int) -> None:
        self._http, self._url, self._size = http, url, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        piece = io.BytesIO()
        _fetch(self._http, self._url, self._position, count, piece)
        data = piece.getvalue()[:count]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
