"""One try of one case on one device."""
