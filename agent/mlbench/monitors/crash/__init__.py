"""What is known of a native crash: the test that was running, and its frames."""
