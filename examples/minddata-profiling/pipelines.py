"""Runs the MindData pipeline that the argument names, and saves its profile in prof/."""

import shutil
import struct
import sys
from contextlib import contextmanager
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import dataset as ds
from mindspore._c_dataengine import GlobalContext
from mindspore.dataset import transforms, vision


@contextmanager
def profiled():
    Path("prof").mkdir(exist_ok=True)
    manager = GlobalContext.profiling_manager()
    manager.init()
    manager.start()
    yield
    manager.stop()
    manager.save("prof")


def profile(pipeline, epochs=1):
    """Consumes one epoch. Announcing more is what adds EpochCtrlOp."""
    with profiled():
        for _ in pipeline.create_tuple_iterator(num_epochs=epochs, output_numpy=True):
            pass


def one_after_another(first, first_epochs, second, second_epochs):
    profile(first, first_epochs)
    shutil.copytree("prof", "first")
    profile(second, second_epochs)


def numbers(count):
    return ds.GeneratorDataset([(np.array([number]),) for number in range(count)], ["number"])


def simple():
    return numbers(1024).shuffle(64).batch(32)


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def tf_records(count):
    """A TFRecord file of examples with one small integer each, written without TensorFlow."""

    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    with open("rows.tfrecord", "wb") as file:
        for row in range(count):
            feature = field(3, field(1, bytes([row])))
            example = field(1, field(1, field(1, b"row") + field(2, feature)))
            for part in (struct.pack("<Q", len(example)), example):
                file.write(part + masked_crc32c(part))
    return ds.TFRecordDataset("rows.tfrecord", shuffle=ds.Shuffle.FILES)


def zipped():
    profile(ds.zip((numbers(1024).map(lambda number: number + 1), tf_records(12).shuffle(4))))


def interval():
    ds.config.set_monitor_sampling_interval(30)
    profile(simple())


def cifar10():
    """Random pixels in CIFAR-10's layout: 10,000 records of a label and 3 * 32 * 32 bytes."""
    records = np.random.default_rng(0).integers(0, 256, (10_000, 1 + 3 * 32 * 32), np.uint8)
    records[:, 0] %= 10
    Path("cifar").mkdir()
    records.tofile("cifar/data_batch_1.bin")
    images = ds.Cifar10Dataset("cifar", num_samples=8000)
    images = images.map(transforms.TypeCast(ms.int32), "label")
    profile(images.map(vision.RandomHorizontalFlip(), "image").batch(32).repeat(3))


def never_run():
    with profiled():
        pipeline = simple()
        facts = (pipeline.output_shapes(), pipeline.output_types(), pipeline.get_dataset_size())
        assert facts == ([[32, 1]], [np.int64], 32), facts


def batched():
    return numbers(64).batch(16)


PIPELINES = {
    "simple": lambda: profile(simple()),
    "zip": zipped,
    "concat": lambda: profile(numbers(3).concat(numbers(7)), epochs=2),
    "inline": lambda: profile(numbers(10).rename("number", "n").skip(2).repeat(2).take(12)),
    "repeat": lambda: profile(
        numbers(8000).map(transforms.TypeCast(ms.int32)).batch(16).repeat(2), epochs=2
    ),
    "interval": interval,
    "cifar10": cifar10,
    "drop_epochs": lambda: one_after_another(batched(), 2, batched(), 1),
    "add_epochs": lambda: one_after_another(batched(), 1, batched(), 2),
    "add_repeat": lambda: one_after_another(batched(), 1, batched().repeat(5), 1),
    "never_run": never_run,
}

if __name__ == "__main__":
    PIPELINES[sys.argv[1]]()
