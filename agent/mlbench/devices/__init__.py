"""The hardware: one protocol, its kinds, and the lab around them."""
