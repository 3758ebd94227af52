"""Fixtures for the devices of the test lab."""
