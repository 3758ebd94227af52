"""What a terminal or a CI log shows, during a run and after it."""
