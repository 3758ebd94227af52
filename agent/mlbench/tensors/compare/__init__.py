"""Judges one pair of tensors."""
