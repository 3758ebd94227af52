"""Gives a device to one run at a time."""
