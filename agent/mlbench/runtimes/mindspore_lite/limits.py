"""Stated limits, which scripts/generate adds to docs/limits.md."""

from mlbench.base.limits import GIB

# MindSpore Lite
RELEASE_BYTES = 16 * GIB  # A release, unpacked
RELEASE_ENTRIES = 100_000  # Files in it
TRAIN_LIST_ENTRIES = 1_000  # Entries in a models_ms_train.cfg
