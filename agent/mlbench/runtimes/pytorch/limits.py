"""Stated limits, which scripts/generate adds to docs/limits.md."""

from mlbench.base.limits import MIB

# PyTorch's .pt files
PT_PICKLE_BYTES = 64 * MIB  # All but the tensors' values
PT_ITEMS = 1_000_000  # Tensors, lists, dicts and objects
PT_DEPTH = 64  # Levels of nesting
