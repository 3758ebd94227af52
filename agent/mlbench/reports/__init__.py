"""Turns results into JUnit, HTML, Markdown and console text."""
