import base64
import gc
import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mlbench.runner.attempt.log import CaseLog

SECRET = "Zq7/k+P <x&'\"> é?~Wm93" + "aB3dE5fG7hJ9" * 5
LINES = "ab\nQw8rT5yU2iO7pL\nzz"
FORMS = [
    *(
        form(SECRET).encode()
        for form in (str, quote, quote_plus, html.escape, json.dumps, shlex.quote)
    ),
    SECRET.encode("utf-16-le"),
    *(
        encode(b"x" * before + SECRET.encode() + b"yz")
        for before in (0, 1, 2, 55)
        for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes)
    ),
    LINES.encode(),
]


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    monkeypatch.setenv("SIGNING_KEY", LINES)


def logged(folder, chunks):
    log = CaseLog(folder)
    log.stderr(b"first\n")
    for chunk in chunks:
        log.stdout(chunk)
    output = log.end_run()
    log.close()
    return output


def true_bytes(output):
    return output.path.read_bytes()[output.start : output.end]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(form=st.sampled_from(FORMS), size=st.integers(1, 200), padding=st.sampled_from([0, 65_500]))
def test_each_form_is_masked_wherever_a_chunk_ends(tmp_path_factory, form, size, padding):
    folder = tmp_path_factory.mktemp("log")
    rest = b"\n"[padding:] + form + b"\nlast\n"
    chunks = [b"." * padding, *(rest[at : at + size] for at in range(0, len(rest), size))]
    output = logged(folder, chunks)
    assert true_bytes(output.stdout) == b"".join(chunks)
    assert true_bytes(output.stderr) == b"first\n"
    shown = (folder / "stdout.txt").read_bytes()
    assert b"***" in shown
    assert shown.endswith(b"\nlast\n")
    middle = form[len(form) * 2 // 3 :][:5]
    assert not [path for path in folder.iterdir() if middle in path.read_bytes()]


def test_the_true_text_lies_elsewhere_and_only_while_it_is_needed(tmp_path):
    assert logged(tmp_path, [b"plain\n"]).log.path.parent == tmp_path
    output = logged(tmp_path, [SECRET.encode()]).log
    gc.collect()
    path = output.path
    assert (path.is_relative_to(tmp_path), SECRET in path.read_text()) == (False, True)
    del output
    assert not path.parent.exists()
