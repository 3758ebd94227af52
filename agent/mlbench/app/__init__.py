"""Use cases. They return results, and print nothing, install no signal handler and never exit."""
