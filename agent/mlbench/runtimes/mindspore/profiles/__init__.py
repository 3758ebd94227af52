"""Readers of the files that MindSpore's profilers write. All of them come from a device."""
