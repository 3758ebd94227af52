"""Reads a lab file."""

from pathlib import Path

from mlbench.lab.file import LabFile
from mlbench.manifest.document import MistakeLog, without_anchor_keys
from mlbench.manifest.find import find_yaml
from mlbench.manifest.mistakes import raise_any
from mlbench.manifest.validation import validated
from mlbench.manifest.yaml import read_yaml


def read_lab(path: Path) -> LabFile:
    document = read_yaml(find_yaml(path))
    data = without_anchor_keys(document.data)
    mistakes = MistakeLog(document)
    lab = validated(LabFile, data, mistakes, "the lab file", document.data)
    raise_any(mistakes)
    assert lab is not None
    return lab
