"""A real library with debugging information, and Android's report of a crash in it."""

import re
import subprocess

SOURCE = """int other(int x) { return x + SEED; }
int convolve(int *weights) { return *weights; }
"""


def built(path, seed=1, compiler="aarch64-linux-gnu-gcc"):
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / "net.c").write_text(SOURCE)
    flags = ["-g", "-O1", "-shared", "-fPIC", "-Wl,--build-id", f"-DSEED={seed}"]
    subprocess.run([compiler, *flags, "net.c", "-o", path], cwd=path.parent, check=True)
    return path


def frame_of(library, device_path, with_build_id=True):
    said = subprocess.check_output(["readelf", "-nsW", library], text=True)
    address = re.search(r"([0-9a-f]{16}) .* convolve", said)[1]
    build_id = re.search(r"Build ID: (\w+)", said)[1]
    return f"      #00 pc {address}  {device_path}" + f" (BuildId: {build_id})" * with_build_id


def report_of(library, program, device_path):
    lines = [
        "*** *** *** ***",
        f"pid: 71, tid: 72, name: worker  >>> {program} <<<",
        "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0",
        "    x0  0000000000000000  x1  0000000000000001",
        "backtrace:",
        frame_of(library, device_path),
        "      #01 pc 000000000004a1b0  /apex/com.android.runtime/lib64/bionic/libc.so (main+96)",
    ]
    return "".join(f"03-01 10:00:00.000    80    80 F DEBUG   : {line}\n" for line in lines)
