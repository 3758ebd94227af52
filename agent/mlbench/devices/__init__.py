"""Transports: how mlbench reaches a device and runs a command there."""
