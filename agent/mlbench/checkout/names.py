"""The values of `checkout` that are no git refs."""

BASE = "base"
HEAD = "head"
