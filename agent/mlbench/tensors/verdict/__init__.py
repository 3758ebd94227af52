"""From two sets of tensors to one verdict, with its diagnosis."""
