"""Reads a metric's value out of what a command printed or wrote."""
