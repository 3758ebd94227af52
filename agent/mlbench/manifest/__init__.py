"""The manifest and the lab file: YAML with positions, models and expressions."""
