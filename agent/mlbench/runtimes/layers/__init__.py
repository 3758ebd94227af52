"""What the `*/layers` recipes share: a model, the runtime's native tool, and a reference."""
