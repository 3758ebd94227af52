"""The machine that mlbench runs on, as a device."""
