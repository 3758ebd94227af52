"""Writes fixtures/ with the real PyTorch: `python make_fixtures.py FOLDER`."""

import argparse
import collections
import sys
from pathlib import Path

import numpy as np
import torch

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
base = torch.arange(24.0).reshape(2, 3, 4)
views = {
    "whole": base,
    "row": base[1, 2],
    "transposed": base.permute(2, 0, 1),
    "stepped": base[:, 1:, ::2],
    "expanded": base[0, 0].expand(3, 4),
    "scalar": base[1, 1, 1],
    "empty": base[:0],
    "half": base.bfloat16()[1].T,
    "mask": base > 5,
}
torch.save(base, folder / "tensor.pt")
torch.save(views, folder / "views.pt")
torch.save(views, folder / "legacy.pt", _use_new_zipfile_serialization=False)

rows = base[0]
scales, zero_points = torch.tensor([0.5, 0.25, 1]), torch.tensor([1, 2, 3])
kinds = {
    "float8": rows.to(torch.float8_e4m3fn),
    "uint16": rows.to(torch.uint16),
    "conjugate": torch.complex(rows, rows).conj(),
    "quantized": torch.quantize_per_tensor(rows, 0.5, 7, torch.quint8),
    "by_channel": torch.quantize_per_channel(rows, scales, zero_points, 0, torch.qint8),
    "numpy": np.asfortranarray(rows.numpy()),
}
torch.save(kinds, folder / "kinds.pt")

module = torch.nn.Sequential(collections.OrderedDict(head=torch.nn.Linear(4, 3)))
module.head.weight.data, module.head.bias.data = rows.clone(), rows[:, 0].clone()
settings = argparse.Namespace(rate=np.float64(0.1), device=torch.device("cpu"), dtype=torch.half)
checkpoint = {"model": module.state_dict(), "epoch": 3, "args": settings, "outs": [rows, (base,)]}
torch.save(checkpoint, folder / "checkpoint.pth")
torch.save(module, folder / "module.pt")
torch.save(rows.to_sparse(), folder / "sparse.pt")
