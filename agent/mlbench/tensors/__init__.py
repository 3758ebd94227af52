"""Reads, compares and diagnoses tensors. Knows nothing of manifests or devices."""
