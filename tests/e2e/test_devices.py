"""`mlbench run` on the lab's phones and boards."""

import json
import subprocess

from tests.support import cases_of, mlbench, write

COMPILERS = {"arm64-v8a": "aarch64-linux-gnu-gcc", "armeabi-v7a": "arm-linux-gnueabihf-gcc"}
PROGRAM = """
    #include <stdio.h>
    int main(void) { printf("%d-bit\\n", (int)sizeof(void *) * 8); }
"""


def test_the_abi_matrix_runs_each_arm_binary_on_a_phone_that_has_that_abi(lab, tmp_path):
    source = write(tmp_path / "bits.c", PROGRAM)
    for abi, compiler in COMPILERS.items():
        (tmp_path / abi).mkdir()
        subprocess.run([compiler, source, "-o", tmp_path / abi / "bits"], check=True)
    write(
        tmp_path / "mlbench.yml",
        """
        version: 1
        stages:
          bits:
            matrix: {abi: [arm64-v8a, armeabi-v7a]}
            device: {kind: adb, abi: "${{ matrix.abi }}"}
            push: ["${{ matrix.abi }}/bits"]
            run: ./bits > out
            pull: [out]
        """,
    )
    done = mlbench("run", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    cases = cases_of(tmp_path)
    said = {
        name: (tmp_path / "mlbench-results" / case["dir"] / "files/out").read_text()
        for name, case in cases.items()
    }
    assert said == {"bits[abi=arm64-v8a]": "64-bit\n", "bits[abi=armeabi-v7a]": "32-bit\n"}
    assert cases["bits[abi=arm64-v8a]"]["device"] == lab.serial("phone1")


def test_a_device_that_cannot_be_had_is_an_error_with_a_remedy_and_the_rest_runs(lab, tmp_path):
    lab_file = lab.write_file(
        tmp_path / "lab.yml",
        "phone1",
        off=lab.entry("openssh", port=2299, reconnect=0),
        stranger=lab.entry("dropbear", known_hosts="empty"),
    )
    write(
        tmp_path / "mlbench.yml",
        """
        version: 1
        stages:
          missing: {device: {abi: mips, kind: adb}, run: "true"}
          optional: {device: {abi: mips, kind: adb, optional: true}, run: "true"}
          refused: {device: "off", run: "true"}
          unknown: {device: stranger, run: "true"}
          well: {device: phone1, run: "true"}
        """,
    )
    done = mlbench("run", "--lab", lab_file, cwd=tmp_path)
    assert done.returncode == 3
    cases = cases_of(tmp_path)
    assert {name: case["status"] for name, case in cases.items()} == {
        "missing": "error",
        "optional": "skipped",
        "refused": "error",
        "unknown": "error",
        "well": "passed",
    }
    assert "mips" in cases["missing"]["message"]
    assert "refused the connection to port 2299" in cases["refused"]["message"]
    assert "SHA256:" in cases["unknown"]["message"]
    assert "ssh-keyscan -p 2202" in done.stdout
    assert (tmp_path / "mlbench-results/junit.xml").read_text().count("<error ") == 3


def test_odd_names_and_matrix_values_stay_text_on_every_kind(lab, tmp_path):
    values = ["two words", 'it\'s "so"', "$(touch pwned)`x`", "new\nline", "模型", "-n"]
    (tmp_path / "in").mkdir()
    for value in values:
        (tmp_path / "in" / value).write_text("file|")
    stage = {
        "matrix": {"on": ["host", "phone1", "openssh", "dropbear"], "value": values},
        "device": "${{ matrix.on }}",
        "push": ["in/${{ matrix.value }}"],
        "env": {"VALUE": "${{ matrix.value }}"},
        "run": "printf '%s|' ${{ matrix.value }} \"${{ matrix.value }}\" '${{ matrix.value }}'"
        ' "$VALUE" >> ./${{ matrix.value }}',
        "pull": ["*"],
    }
    write(tmp_path / "mlbench.yml", json.dumps({"version": 1, "stages": {"odd": stage}}))
    done = mlbench("run", "--lab", lab.folder / "lab.yml", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    pulled = [
        (file.name, file.read_text())
        for case in cases_of(tmp_path).values()
        for file in (tmp_path / "mlbench-results" / case["dir"] / "files").iterdir()
    ]
    assert sorted(pulled) == sorted([(value, "file|" + f"{value}|" * 4) for value in values] * 4)
    assert [folder for name in lab.names for folder in lab.workdir(name).glob("run-*")] == []


def test_keep_prints_a_command_that_opens_a_shell_in_the_cases_folder(lab, tmp_path):
    write(
        tmp_path / "mlbench.yml",
        """
        version: 1
        stages:
          kept:
            matrix: {where: [phone1, dropbear]}
            device: ${{ matrix.where }}
            run: echo evidence > out
        """,
    )
    done = mlbench("run", "--keep", "--lab", lab.folder / "lab.yml", cwd=tmp_path)
    for case in cases_of(tmp_path).values():
        assert case["shell"] in done.stdout
        typed = "cat out; exit\n"
        shell = subprocess.run(
            case["shell"], shell=True, input=typed, capture_output=True, text=True
        )
        assert "evidence" in shell.stdout
