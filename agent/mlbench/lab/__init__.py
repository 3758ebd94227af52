"""Policy: the lab file, selection, leases, health rules and recovery."""
