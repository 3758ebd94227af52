"""MegEngine."""
