"""A small module, for the Python that has torch."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.middle = (nn.Conv2d(4, 4, 3, padding=1) for _ in range(2))
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.middle(self.relu(self.inner(x)))
        return self.relu(y + x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.pool = nn.Conv2d(3, 4, 3, padding=1), nn.MaxPool2d(2)
        self.block, self.head = Block(), nn.Linear(4, 10)

    def forward(self, image):
        x = self.block(self.pool(torch.relu(self.stem(image))))
        return self.head(x.mean((2, 3), keepdim=True).flatten(1)).softmax(1)


def healthy():
    torch.manual_seed(0)
    return Net().eval(), {"image": torch.randn(1, 3, 8, 8)}


def altered():
    net, inputs = healthy()
    net.block.middle.weight.data = net.block.middle.weight.data.transpose(2, 3).contiguous()
    return net, inputs


def exported(make=healthy):
    net, inputs = make()
    return torch.export.export(net, tuple(inputs.values()))
