"""Recipes expand into plain stages, and never touch a device."""
