"""The command line, log and files of MNNV2Basic.out, on the real MNN in its wheel."""

import contextlib
import os
import sys
import timeit
from pathlib import Path

import _mnncengine as mnn
import numpy as np

model, loops, mask, backend, threads, precision, sizes = sys.argv[1:]
home, shape = os.path.dirname(sys.argv[0]), tuple(map(int, sizes.split("x")))
if int(mask):
    print("Save AllTensors to output/*.txt")
print(f"Open Model {model}", flush=True)
try:
    net = mnn.Interpreter(model)
except Exception:
    sys.exit(0)
mode = ("normal", "high", "low", "lowBF")[int(precision)]
session = net.createSession({"backend": int(backend), "numThread": 1, "precision": mode})
print(
    f"Session Info: memory use 0 MB, flops is 0 M, backendType is {net.getSessionInfo(session, 2)}"
)
fed = net.getSessionInput(session)
net.resizeTensor(fed, shape)
net.resizeSession(session)
print(f"Input size:{np.prod(fed.getShape())}")
print(f"fileName.str().c_str()=s {home}/input_0.txt in _loadInputFromFile, 110 ")
values = np.zeros(shape, "f4")
with contextlib.suppress(OSError):
    values = np.loadtxt(f"{home}/input_0.txt", "f4").reshape(shape)
fed.copyFrom(mnn.Tensor(shape, mnn.Halide_Type_Float, values, mnn.Tensor_DimensionType_Caffe))
order = []


def save(tensor, file):
    own = tensor.getShape()
    host = mnn.Tensor(
        own, mnn.Halide_Type_Float, np.zeros(own, "f4"), mnn.Tensor_DimensionType_Caffe
    )
    tensor.copyToHostTensor(host)
    rows = host.getNumpyData().reshape(-1, own[-1] if len(own) > 1 else 1)
    order.append(f"{file}\n")
    with contextlib.suppress(OSError):
        np.savetxt(file, rows, "%g", delimiter="\t", newline="\t\n")


def after(tensors, operator):
    name = operator.getName()
    for slot, tensor in enumerate(tensors):
        own = tensor.getShape()
        title, own = ("W,H,C,B: ", own[::-1]) if len(own) == 4 else ("", own)
        print(
            f"Dimensions: {len(own)}, {title}{' X '.join(map(str, own))}, OP name {name} : {slot}"
        )
        save(tensor, f"output/{name.replace('/', '_')}_{slot}")
    return True


if int(mask):
    net.runSessionWithCallBackInfo(session, lambda *_: True, after)
else:
    net.runSession(session)
save(net.getSessionOutput(session), f"{home}/output.txt")
for name, tensor in net.getSessionOutputAll(session).items():
    print(f"output: {name}")
    save(tensor, f"{home}//output/{name}.txt")
Path(".order").write_text("".join(order))
if int(loops):
    mean = 1000 * timeit.timeit(lambda: net.runSession(session), number=int(loops)) / int(loops)
    print(f"Avg= {mean:f} ms, OpSum = {mean:f} ms min= {mean:f} ms, max= {mean:f} ms")
