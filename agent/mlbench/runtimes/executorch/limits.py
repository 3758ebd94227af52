"""Stated limits, which scripts/generate adds to docs/limits.md."""

from mlbench.base.limits import MIB

# ExecuTorch
ETRECORD_GRAPH_BYTES = 256 * MIB  # One graph or map in an ETRecord
