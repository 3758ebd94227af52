"""Containers as devices, through docker or podman."""
