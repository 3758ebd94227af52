"""What all that speaks HTTP shares."""
