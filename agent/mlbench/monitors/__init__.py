"""What watches a device while a command runs."""
