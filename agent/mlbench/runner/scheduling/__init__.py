"""Decides which case runs where, and when."""
