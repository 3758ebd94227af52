"""Recipes around MegEngine's `load_and_run`."""
