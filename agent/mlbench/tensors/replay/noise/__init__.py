"""How much error rounding explains, for each element of each tensor."""
