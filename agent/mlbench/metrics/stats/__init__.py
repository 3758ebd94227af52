"""The statistical tests behind the gates."""
