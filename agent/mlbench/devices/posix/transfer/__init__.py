"""Moves files to and from a device that has a POSIX shell."""
