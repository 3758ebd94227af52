"""Phones, through the adb server."""
