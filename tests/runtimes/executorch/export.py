"""Exports with the real ExecuTorch: `fixtures FOLDER`, or `onnx FILE` for the common network."""

import runpy
import sys
import zipfile
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.config import ConvolutionConfig, LinearConfig
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch.nn import functional

TESTS = Path(__file__).resolve().parents[2]
KEPT = ("ETRECORD_V0", "debug_handle_map", "edge_dialect_exported_program/forward")


def save(program, path, partitioner=None):
    lowered = to_edge_transform_and_lower(program, partitioner=partitioner, generate_etrecord=True)
    executable = lowered.to_executorch()
    path.write_bytes(executable.buffer)
    record = path.with_suffix(".etrecord")
    executable.get_etrecord().save(record)
    return record


def shrink(record):
    """To the members that are read, without the paths of this machine."""
    with zipfile.ZipFile(record) as archive:
        members = {name: archive.read(name) for name in KEPT}
    with zipfile.ZipFile(record, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            for folder in (Path(torch.__file__).parents[1], TESTS):
                data = data.replace(bytes(folder), b"")
            archive.writestr(name, data)


def fixtures(folder):
    network = runpy.run_path(str(TESTS / "runtimes/pytorch/network.py"))
    image = network["healthy"]()[1]["image"]
    partitioners = {
        "xnnpack": [XnnpackPartitioner()],
        "partial": [XnnpackPartitioner(configs=[ConvolutionConfig, LinearConfig])],
    }
    for name in ("partial", "xnnpack", "healthy", "altered"):
        (own := folder / name).mkdir(parents=True, exist_ok=True)
        exported = network["exported"](network["altered" if name == "altered" else "healthy"])
        shrink(save(exported, own / "net.pte", partitioners.get(name)))
        program = Runtime.get().load_program(
            own / "net.pte", enable_etdump=True, debug_buffer_size=8000
        )
        program.load_method("forward").execute([image])
        program.write_etdump_result_to_file(str(own / "net.etdp"), str(own / "debug_output.bin"))


class Common(torch.nn.Module):
    """tests/runtimes/layers/network.py, with the weights of its ONNX file."""

    def __init__(self, path):
        import onnx

        super().__init__()
        for one in onnx.load(path).graph.initializer:
            self.register_buffer(one.name, torch.tensor(onnx.numpy_helper.to_array(one)))

    def conv(self, layer, x):
        weight, bias = (getattr(self, f"{layer}_{part}") for part in "wb")
        return functional.conv2d(x, weight, bias, padding=weight.shape[-1] // 2)

    def forward(self, image):
        pool = functional.max_pool2d(self.conv("stem", image).relu(), 2)
        x = (self.conv("middle", self.conv("inner", pool).relu()) + pool).relu()
        x = self.conv("wide", x).mean((2, 3), keepdim=True).flatten(1)
        return functional.linear(x, self.head_w, self.head_b).softmax(1)


def from_onnx(path):
    save(torch.export.export(Common(path), (torch.zeros(1, 3, 16, 16),)), path.with_suffix(".pte"))


{"fixtures": fixtures, "onnx": from_onnx}[sys.argv[1]](Path(sys.argv[2]))
