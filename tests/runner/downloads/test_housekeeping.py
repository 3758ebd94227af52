import errno
import json

import mlbench
import pytest
from mlbench.runner.downloads.cache import DownloadCache

from tests.support import write


@pytest.mark.timeout(120)
def test_a_cache_that_cannot_be_tidied_neither_fails_nor_holds_up_a_case(
    server, tmp_path, monkeypatch
):
    def out_of_descriptors(_, coming_bytes=None):
        if coming_bytes is None:
            raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(DownloadCache, "shrink", out_of_descriptors)
    stages = {
        name: {"push": [server.offer(name, name.encode())], "run": f"test -s {name}"}
        for name in "abcdef"
    }
    manifest = write(tmp_path / "m.yml", json.dumps({"version": 1, "stages": stages}))
    result = mlbench.run(manifest, out=tmp_path / "out")
    assert [case.status for case in result.cases] == ["passed"] * 6
