"""LiteRT's converters need gigabytes, so the network is rebuilt here as they would leave it."""

from pathlib import Path

import onnx

from tests.runtimes.layers.subjects import Subject, package_folder, python_tool


def convert(path):
    """Channels last, activations fused, and none of the names."""
    package_folder("ai_edge_litert")
    from tests.runtimes.litert.models import RELU, Net

    given = {one.name: onnx.numpy_helper.to_array(one) for one in onnx.load(path).graph.initializer}
    net, small = Net(), (1, 8, 8, 8)

    def conv(layer, name, shape, source, activation=0):
        weight = given[f"{layer}_w"].transpose(0, 2, 3, 1)
        return net.conv(name, shape, source, weight, given[f"{layer}_b"], activation)

    x = conv("stem", "t1", (1, 16, 16, 8), net.input("serving_default_x:0", (1, 16, 16, 3)), RELU)
    x = pool = net.pool("MAX_POOL_2D", "t2", small, x)
    x = conv("middle", "t4", small, conv("inner", "t3", small, x, RELU))
    x = net.add("ADD", "t5", small, [x, pool], "Add", fusedActivationFunction=RELU)
    x = net.add("MEAN", "t7", (1, 18), [conv("wide", "t6", (1, 8, 8, 18), x), [1, 2]], "Reducer")
    head = [x, given["head_w"], given["head_b"]]
    x = net.add("FULLY_CONNECTED", "t8", (1, 10), head, "FullyConnected")
    net.add("SOFTMAX", "t9", (1, 10), [x], "Softmax", beta=1.0)
    path.with_suffix(".tflite").write_bytes(net.packed())
    return path.with_suffix(".tflite")


def tool(folder):
    return {"tool": python_tool(Path(__file__).with_name("benchmark_model_on_wheel.py"), folder)}


SUBJECT = Subject("litert/layers", convert, tool, absent_backend="gpu")
