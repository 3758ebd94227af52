"""Profiles a tiny network in one of three modes, and leaves the profile in a folder."""

import argparse

import mindspore as ms
import numpy as np
from mindspore import dataset, nn, ops

ROWS = 16


class Sum(nn.Cell):
    def construct(self, left, right):
        return ops.add(left, right)


def pair(width):
    return tuple(np.full((ROWS, width), value, np.float32) for value in (1, 2))


def run_once():
    Sum()(*map(ms.Tensor, pair(8))).asnumpy()


def run_with_growing_inputs():
    network = Sum()
    network.set_inputs(*(ms.Tensor(shape=[ROWS, None], dtype=ms.float32) for _ in range(2)))
    batches = dataset.GeneratorDataset([pair(width) for width in range(1, 9)], ["left", "right"])
    ms.Model(network).train(1, batches, dataset_sink_mode=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["graph", "pynative", "dynamic-shape"])
    parser.add_argument("folder")
    parser.add_argument("--target", default="Ascend")
    options = parser.parse_args()

    mode = ms.PYNATIVE_MODE if options.mode == "pynative" else ms.GRAPH_MODE
    ms.set_context(mode=mode, device_target=options.target)
    profiler = ms.Profiler(output_path=options.folder, l2_cache=options.mode == "graph")
    run_with_growing_inputs() if options.mode == "dynamic-shape" else run_once()
    profiler.analyse()


if __name__ == "__main__":
    main()
