"""Reads a lab file."""

from pathlib import Path

from mlbench.devices.labfile import LabFile
from mlbench.manifest.find import find_yaml
from mlbench.manifest.validation import validated
from mlbench.manifest.yaml import read_yaml


def read_lab(path: Path) -> LabFile:
    document = read_yaml(find_yaml(path))
    lab = validated(LabFile, document.data or {}, document, "the lab file", document.data)
    document.raise_mistakes()
    assert lab is not None
    return lab
