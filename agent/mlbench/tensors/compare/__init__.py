"""Judges pairs of tensors by the criteria that the user set."""
