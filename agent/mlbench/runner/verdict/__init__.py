"""A case's evidence, and the pure functions that say what it comes to."""
