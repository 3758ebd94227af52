"""Writes tensors in each format: with the format's own library, or else from its description."""

import struct

import numpy as np
import onnx
import safetensors.numpy
from onnx import numpy_helper

MEGENGINE_CODES = {"float32": 0, "uint8": 1, "int8": 2, "int32": 4, "float16": 9, "complex64": 14}


def variable(number, name, operator="Elemwise"):
    return (
        f"{{id:{number}, layout:{{1(1) Float32}}, Float32, owner:{name}{{{operator}}}, "
        f'name:{name}, slot:0, CompNode("cpu0:0" from "cpu0:0"), s, 2, 2}}'
    )


def megengine_bytes(code, shape, data, label=None):
    text = (label or f"var={variable(1, 'x')} owner_opr_inputs=").encode()
    return struct.pack("<10I", len(text), code, 7, *shape, *[0] * (7 - len(shape))) + text + data


def megengine_folder(folder, variables):
    """`variables` maps an id to a name, the ids of its inputs, and its values."""
    folder.mkdir()
    for number, (name, inputs, values) in variables.items():
        sources = [variable(source, variables[source][0]) for source in inputs]
        if len(sources) > 1:
            sources = [f"{slot}={source}" for slot, source in enumerate(sources)]
        label = f"var={variable(number, name)} owner_opr_inputs={' '.join(sources)}"
        array = np.float32(values)
        dump = megengine_bytes(0, array.shape, array.tobytes(), label)
        (folder / f"{number:06x}").write_bytes(dump)
    return folder


def npy_bytes(descr, shape, data=b""):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def _into_file(save, change=lambda array: array):
    def write(path, array):
        with path.open("wb") as file:
            save(file, change(array))

    return write


def _typed_proto(path, array):
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    onnx.save_tensor(onnx.helper.make_tensor("x", code, array.shape, array.ravel()), str(path))


def _megengine(path, array):
    path.write_bytes(
        megengine_bytes(MEGENGINE_CODES[array.dtype.name], array.shape, array.tobytes())
    )


WRITERS = {
    "plain.npy": _into_file(np.save),
    "fortran.npy": _into_file(np.save, np.asfortranarray),
    "big-endian.npy": _into_file(
        np.save, lambda array: array.astype(array.dtype.newbyteorder(">"))
    ),
    "stored.npz": _into_file(np.savez),
    "deflated.npz": _into_file(np.savez_compressed),
    "fortran.npz": _into_file(np.savez_compressed, np.asfortranarray),
    "x.safetensors": lambda path, array: safetensors.numpy.save_file({"x": array}, path),
    "raw-data.pb": lambda path, array: onnx.save_tensor(numpy_helper.from_array(array), str(path)),
    "typed-data.pb": _typed_proto,
    "000001": _megengine,
    "x.bin": lambda path, array: array.tofile(path),
    "x.txt": lambda path, array: path.write_text(" ".join(map(repr, array.ravel().tolist()))),
}


def written(folder, name, array):
    WRITERS[name](folder / name, array)
    return folder / name


def npy_folder(folder, arrays):
    for name, values in arrays.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{name}.npy", values)
    folder.mkdir(exist_ok=True)
    return folder
