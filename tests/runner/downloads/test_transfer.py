import io
import random
import ssl
import subprocess
import threading

import pytest
from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.network.authorities import trusted_authorities
from mlbench.runner.downloads.download import Download
from mlbench.runner.downloads.transfer import Transfer

from tests.file_server import cut_after, serving, status, without_ranges

DATA = random.Random(0).randbytes(100_000)


def fetched(entry, so_far=b"", headers=()):
    file = io.BytesIO(so_far)
    Transfer(
        Download(**entry, headers=headers), file, lambda *_: None, threading.Event()
    ).complete()
    return file.getvalue()


def fault_of(entry):
    with pytest.raises(LabFault) as raised:
        fetched(entry)
    return raised.value


def test_a_broken_connection_goes_on_from_its_last_byte_as_long_as_it_gets_further(server):
    assert fetched(server.offer("m", DATA, *[cut_after(10_000)] * 8)) == DATA
    assert server.asked("Range") == [None, *(f"bytes={n}0000-" for n in range(1, 9))]


@pytest.mark.parametrize(
    ("so_far", "acts", "ranges"),
    [
        (DATA[:5], [], ["bytes=5-"]),
        (DATA[:5], [without_ranges], ["bytes=5-"]),
        (DATA[:5], [status(206, Content_Range="bytes 0-9/100000")], ["bytes=5-", None]),
        (b"wrong", [], ["bytes=5-", None]),
        (DATA + b"x", [], ["bytes=100001-", None]),
        (DATA, [], []),
    ],
    ids=["sound", "no ranges", "other range", "damaged", "too long", "whole"],
)
def test_whatever_an_earlier_run_left_the_file_ends_right(server, so_far, acts, ranges):
    assert fetched(server.offer("m", DATA, *acts), so_far) == DATA
    assert server.asked("Range") == ranges


def test_an_empty_file_is_a_file(server):
    assert fetched(server.offer("m", b"")) == b""


def test_a_busy_server_is_tried_again(server):
    busy = [status(503), status(429, Retry_After=0), status(408), lambda *_: None]
    assert fetched(server.offer("m", DATA, *busy)) == DATA


def test_a_server_that_never_gets_further_is_given_up(server):
    def same_start(handler, data):
        handler.answer(200, data, cut_at=10)

    assert "in 5 tries" in fault_of(server.offer("m", DATA, *[same_start] * 50)).message
    assert len(server.requests) == limits.DOWNLOAD_TRIES


@pytest.mark.parametrize(("code", "hint"), [(404, "URL"), (401, "headers"), (302, "URL")])
def test_a_refusal_is_not_tried_again_and_shows_no_query(server, code, hint):
    entry = server.offer("m", DATA, status(code))
    fault = fault_of(entry | {"url": entry["url"] + "?signature=hush"})
    assert f"{entry['url']}: the server answers {code}" in fault.message
    assert hint in fault.remedy
    assert len(server.requests) == 1


def test_a_wrong_digest_names_both(server):
    entry = server.offer("m", DATA)
    fault = fault_of(entry | {"sha256": "0" * 64})
    assert fault.code == "download-digest"
    assert f"{entry['sha256']}, not {'0' * 64}" in fault.message


def test_a_file_past_the_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 1000)
    assert "larger than the limit" in fault_of(server.offer("m", DATA)).message


def test_headers_follow_a_redirect_on_their_server_and_to_no_other(server):
    headers = (("Authorization", "Bearer first"), ("Private-Token", "second"))
    with serving() as storage:
        storage.offer("blob", DATA, cut_after(10))
        server.offer("moved", DATA, *[status(302, Location=storage.url("blob"))] * 2)
        entry = server.offer("m", DATA, *[status(301, Location="/moved")] * 2)
        assert fetched(entry, headers=headers) == DATA
    for name, value in headers:
        assert server.asked(name) == [value] * 4
        assert storage.asked(name) == [None] * 2
    assert storage.asked("Range") == [None, "bytes=10-"]


def test_redirects_in_a_circle_end(server):
    entry = server.offer("m", DATA, *[status(302, Location="/m")] * 50)
    assert "redirects more than" in fault_of(entry).message


def test_https_needs_an_authority_that_the_runner_trusts(tmp_path, monkeypatch, request):
    making = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test"
    names = [
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-addext",
        "keyUsage=digitalSignature,keyCertSign",
    ]
    subprocess.run([*making.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    request.addfinalizer(trusted_authorities.cache_clear)
    with serving(tls) as server:
        entry = server.offer("m", DATA)
        entry["url"] = entry["url"].replace("http:", "https:")
        assert "SSL_CERT_FILE" in fault_of(entry).remedy
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        trusted_authorities.cache_clear()
        assert fetched(entry) == DATA
