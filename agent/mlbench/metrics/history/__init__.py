"""What a folder of earlier results shows: steps, rates, and what was red before."""
