"""Finds things in logs and JSON: users' regular expressions and queries, and our own cues."""
