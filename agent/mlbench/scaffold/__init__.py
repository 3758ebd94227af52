"""Writes a first manifest and workflow for a repository."""
