"""Sets a device up for a stage, and sees to it that the teardown runs."""
