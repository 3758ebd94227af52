import struct

import pytest
from mlbench.base.text import guess_encoding, read_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["1\n", "0,1,2\n" * 999, "# 手机: é\n", "a😀" * 999], ids=len)
def test_text_reads_the_same_in_every_utf(tmp_path, text, encoding):
    (tmp_path / "file").write_text(text, encoding)
    assert read_text(tmp_path / "file", 1 << 20) == text


@pytest.mark.parametrize("values", [range(1, 200), range(49, 30_000, 7), [50, -3, 400, -900] * 9])
def test_raw_int16_is_not_taken_for_utf_16(values):
    assert guess_encoding(struct.pack(f"<{len(values)}h", *values)[:1024]) == "utf-8-sig"
