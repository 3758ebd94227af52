"""Real profiles of each runtime, however they were saved."""

import json

import pytest
from click.testing import CliRunner
from mlbench.cli.commands.metrics import command

from tests.support import shared_data

SAVED = {
    "as it is": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "spaces for tabs": lambda text: text.expandtabs().encode(),
    "logcat": lambda text: "".join(
        f"12-26 10:19:39.123  4711  4711 I tool    : {line}\n" for line in text.splitlines()
    ).encode(),
}


def operators(path):
    done = CliRunner().invoke(command, [str(path), "--operators", "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


@pytest.mark.parametrize("way", SAVED)
def test_each_real_profile_gives_its_operators_and_their_times(tmp_path, way):
    folder = shared_data("runtimes/profiles")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        data = (folder / name).read_bytes()
        (tmp_path / name).write_bytes(data if name.endswith(".etdp") else SAVED[way](data.decode()))
        found = operators(tmp_path / name)
        slowest, right = max(found, key=lambda each: each["ms"]), expected["slowest"]
        assert (name, len(found)) == (name, expected["operators"])
        assert (slowest["name"], slowest["type"]) == (right["name"], right["type"])
        assert slowest["ms"] == pytest.approx(right["ms"], abs=1e-6), name
