"""Finds the commit that broke a case or slowed it down. docs/bisect.md has the method."""
