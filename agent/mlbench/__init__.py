"""Test ML models on phones and boards from a pull request.

The names in `__all__` are the public Python API; every module below is private.
"""

__version__ = "1.0.0"
