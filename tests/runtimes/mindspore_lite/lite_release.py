"""Builds a MindSpore Lite release of stand-ins in the makers' layout, and models for it."""

import platform
import shutil
import struct
import subprocess
import tarfile
from pathlib import Path

from tests.support import require

SOURCES = Path(__file__).parent / "stand_ins"
PLATFORMS = {
    "x86": ("ubuntu_x86", "linux-x64", "gcc"),
    "arm64": ("android_aarch64", "android-aarch64", "aarch64-linux-gnu-gcc"),
    "arm32": ("android_aarch32", "android-aarch32", "arm-linux-gnueabihf-gcc"),
}
HIAI = ("libhiai.so", "libhiai_ir.so", "libhiai_ir_build.so")
OUTPUT = (0.25, -1.5, 3.0, 8.0)


def _compile(compiler, output, *words):
    require(platform.system() == "Linux" and shutil.which(compiler), f"{compiler} on Linux")
    output.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([compiler, "-o", output, *words], check=True, input=b"")
    return output


def _library(compiler, path, source=None):
    code = [SOURCES / source] if source else ["-xc", "-", "-nostdlib"]
    return _compile(compiler, path, "-shared", "-fPIC", f"-Wl,-soname,{path.name}", *code)


def build_tree(folder, target, later=False):
    """An unpacked release. Its programs link every library, so each one is missed if it is lost."""
    compiler = PLATFORMS[target][2]
    runtime = folder / ("runtime" if later else "inference")
    jpeg = runtime / "third_party/libjpeg-turbo/lib"
    libraries = [
        _library(compiler, runtime / "lib/libmindspore-lite.so", "lite.c"),
        _library(compiler, runtime / "lib/libmindspore-lite-train.so"),
        _library(compiler, runtime / "lib/libminddata-lite.so"),
        _library(compiler, jpeg / "libjpeg.so.62"),
    ]
    (jpeg / "libjpeg.so.62").rename(jpeg / "libjpeg.so.62.3.0")
    (jpeg / "libjpeg.so.62").symlink_to("libjpeg.so.62.3.0")
    if target != "x86":
        libraries += [_library(compiler, runtime / "third_party/hiai_ddk/lib" / n) for n in HIAI]
        libraries.append(_library(compiler, libcxx_of(folder)))
    options = ["-g", "-Wl,--no-as-needed", *(["-DLATER", "-DCONFIG_FILE"] if later else [])]
    program = folder / "tools/benchmark_train/benchmark_train"
    _compile(compiler, program, *options, SOURCES / "benchmark_train.c", *libraries)
    if target == "x86":
        tools = folder / "tools/converter"
        libraries = [
            _library(compiler, tools / "lib/libmslite_converter_plugin.so", "lite.c"),
            _library(compiler, tools / "third_party/glog/lib/libglog.so.0"),
        ]
        program = tools / "converter/converter_lite"
        _compile(compiler, program, *options, SOURCES / "converter_lite.c", *libraries)
    return folder


def libcxx_of(tree):
    """It is not part of a release."""
    return tree.with_name(f"{tree.name}-ndk") / "libc++_shared.so"


def pack(tree, release, target, version="1.2.0-train", without=()):
    folder, system, _ = PLATFORMS[target]
    name = f"mindspore-lite-{version}-{system}"
    (release / folder).mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive := release / folder / f"{name}.tar.gz", "w:gz") as tar:
        tar.add(tree, name, filter=lambda m: None if Path(m.name).name in without else m)
    return archive


def floats(values):
    return struct.pack(f"<{len(values)}f", *values)


def mindir(habit=" ", output=OUTPUT):
    return f"MIND{habit}   ".encode() + floats(output)


def add_model(models, name, habit=" ", output=OUTPUT, expected=OUTPUT, files=("train",), data=None):
    (models / "input_output").mkdir(parents=True, exist_ok=True)
    for file in files:
        (models / f"{name}_{file}.mindir").write_bytes(mindir(habit, output))
    (models / f"input_output/{data or name}_input1.bin").write_bytes(floats([1, 2]))
    (models / f"input_output/{data or name}_output1.bin").write_bytes(floats(expected))
