"""Reads benchmark output, and decides whether speed changed."""
