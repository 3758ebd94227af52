"""Finds each expected tensor's partner on the actual side."""
