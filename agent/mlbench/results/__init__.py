"""The model of results.json, which is all that reports read."""
