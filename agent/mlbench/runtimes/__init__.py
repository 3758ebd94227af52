"""One folder for each runtime, with all that is known of it."""
