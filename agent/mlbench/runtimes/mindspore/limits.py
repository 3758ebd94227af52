"""Stated limits, which scripts/generate adds to docs/limits.md."""

from mlbench.base.limits import GIB

# MindSpore's profiles
PROFILE_BYTES = 4 * GIB  # One trace, table or text file
PROFILE_OPERATORS = 1_000_000  # Distinct names in it
PROFILE_DEPTH = 64  # Levels of nesting in such a trace
PIPELINE_OPERATORS = 10_000  # Operators in a MindData profile
