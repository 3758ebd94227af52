"""Judges each operator alone, on the inputs that the device gave it."""
