"""The time of each operator: read from a profile, and held against a base."""
