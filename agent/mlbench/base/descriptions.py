"""Whether the models take their fields' docstrings as descriptions. Set it before they load."""

wanted = True
"""Only a JSON schema shows them, and reading them from the source is a fifth of `validate`."""
