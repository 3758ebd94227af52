"""mlbench's runner, on the library in the onnxruntime wheel."""

from pathlib import Path

from tests.runtimes.layers.subjects import TOOLS, Subject, built_runner, package_folder
from tests.support import require


def tool(folder):
    headers = TOOLS / "onnxruntime-include"
    require(headers.is_dir(), "ONNX Runtime's C header (scripts/install-runtime-headers)")
    (library,) = package_folder("onnxruntime").glob("capi/libonnxruntime.so.*")
    (needed := folder / "libonnxruntime.so.1").symlink_to(library)
    runner = built_runner("onnxruntime", "-isystem", headers, library, "-ldl")
    return {"tool": runner, "libraries": needed}


SUBJECT = Subject("onnxruntime/layers", Path, tool, absent_backend="nnapi", native=True)
