import mlbench
import pytest
from mlbench.base.cause import Cause
from mlbench.devices.protocol import Push
from mlbench.devices.pushes import expand
from mlbench.lab.executables import with_abis_named

from tests.support import write

ARM32, ARM64, SPARC = 40, 183, 43


def elf(path, machine):
    path.write_bytes(b"\x7fELF\2\1\1" + bytes(9) + b"\2\0" + bytes([machine, 0, 1]) + bytes(99))
    path.chmod(0o755)


def test_a_foreign_program_is_named_with_its_abi_and_the_devices(tmp_path):
    elf(tmp_path / "runner", SPARC)
    manifest = write(tmp_path / "m.yml", "version: 1\nstages: {s: {push: runner, run: ./runner}}")
    [case] = mlbench.run(manifest, out=tmp_path / "out").cases
    assert case.message == (
        "runner was built for another ABI, ELF machine 43; "
        f"the device runs {', '.join(case.facts.abis)}."
    )


@pytest.mark.parametrize(
    ("device", "words"),
    [
        (["x86_64"], "libb.so was built for another ABI, armeabi-v7a; the device runs x86_64."),
        (["arm64-v8a", "armeabi-v7a"], "a-runner is arm64-v8a, libb.so is armeabi-v7a."),
    ],
)
def test_the_file_that_the_loader_refused_is_the_one_named(tmp_path, device, words):
    elf(tmp_path / "a-runner", ARM64)
    elf(tmp_path / "libb.so", ARM32)
    groups = expand([Push(file, file.name) for file in sorted(tmp_path.iterdir())])
    said = ['"./libb.so" is 32-bit instead of 64-bit']
    cause = Cause(code="wrong-abi", blame="model", message="", details=said)
    pushed = [item for group in groups for item in group]
    assert with_abis_named(cause, pushed, device).message.endswith(words)
